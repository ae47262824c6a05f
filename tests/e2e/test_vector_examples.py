"""Vector operations that reach across lanes or registers, the manuals' corner cases, and division."""

import random

import numpy as np
from harness import TestCase, compile_kernel, run
from registers import Step, StepTest
from scalars import edge_bits

SOME_LANES = 0x8F31_00FF_5AC3_F07C
TABLE = 0x3F0A_91C5_7E2B_D464  # a nibble for each lane of a row


def registers(lanes):
    return np.random.default_rng(1).integers(0, 2**32, (lanes, 8), np.uint32)


def moves(text, lanes, *copies, exec_mask=SOME_LANES):
    """Each copy is (register, source register, the source of each lane or None); None as a register gives zero."""
    before = registers(lanes)
    after = before.copy()
    for register, source, source_lane in copies:
        for lane in range(lanes):
            if exec_mask >> lane & 1 and (other := source_lane(lane, before)) is not None:
                after[lane, register] = before[other, source] if other >= 0 else 0
    return Step(text.replace("; ", "\\n"), before, exec_mask=exec_mask), after


def same(lane, _):
    return lane


def in_row(across, by_register, op_sel):
    """op_sel gives FI, then BC."""

    def source(lane, before):
        column = int(before[lane, 2]) if by_register else TABLE >> lane % 16 * 4
        other = (lane & ~15 ^ 16 * across) + column % 16
        return other if SOME_LANES >> other & 1 or op_sel[0] else -1 if op_sel[1] else None

    return source


def row_permutes(lanes, by_register):
    for across in (0, 1):
        for op_sel in ([0, 0], [1, 0], [0, 1]):
            name = f"v_permlane{'x' * across}16{'_var' * by_register}_b32"
            text = f"s_mov_b32 s20, {TABLE % 2**32}; s_mov_b32 s21, {TABLE >> 32}; {name} v0, v0, "
            text += f"{'v2' if by_register else 's20, s21'} op_sel:{op_sel}"
            yield moves(text, lanes, (0, 0, in_row(across, by_register, op_sel)))


def swap_blocks(name, lanes, size):
    upper, lower = (lambda lane, _, odd=odd: lane ^ size if bool(lane & size) == odd else None for odd in (True, False))
    return moves(f"{name} v0, v1", lanes, (0, 1, upper), (1, 0, lower))


def single_lanes(lanes):
    yield moves(
        f"s_mov_b32 s21, {lanes + 7}; v_readlane_b32 s20, v1, s21; v_mov_b32 v0, s20", lanes, (0, 1, lambda *_: 7)
    )
    yield moves("v_readfirstlane_b32 s20, v1; v_mov_b32 v0, s20", lanes, (0, 1, lambda *_: 2))
    step, after = moves("v_readfirstlane_b32 s20, v1; v_writelane_b32 v0, s20, 9", lanes, exec_mask=0)
    after[9, 0] = after[0, 1]
    yield step, after
    yield moves("v_nop; v_swap_b32 v0, v1", lanes, (0, 1, same), (1, 0, same))


class Lanes(StepTest):
    def test_lanes_and_registers_move_as_on_cdna(self):
        indexed = "s_mov_b32 s20, 2; s_set_gpr_idx_on s20, gpr_idx({}); v_mov_b32 v1, v4; s_set_gpr_idx_off"
        steps = [
            *single_lanes(64),
            swap_blocks("v_permlane16_swap_b32", 64, 16),
            swap_blocks("v_permlane32_swap_b32", 64, 32),
            moves("v_accvgpr_write_b32 a1, v1; v_accvgpr_mov_b32 a2, a1; v_accvgpr_read_b32 v0, a2", 64, (0, 1, same)),
            moves(indexed.format("SRC0"), 64, (1, 6, same)),
            moves(indexed.format("DST"), 64, (3, 4, same)),
            moves("v_clrexcp", 64),
        ]
        self.assert_steps("gfx950", 64, steps)

    def test_lanes_and_registers_move_as_on_rdna(self):
        for lanes in (32, 64):
            steps = [
                *single_lanes(lanes),
                *row_permutes(lanes, by_register=False),
                *row_permutes(lanes, by_register=True),
                moves(
                    "v_permlane64_b32 v0, v1", lanes, (0, 1, lambda lane, _, n=lanes: lane ^ 32 if n == 64 else None)
                ),
                moves("s_mov_b32 m0, 2; v_movreld_b32 v1, v4", lanes, (3, 4, same)),
                moves("s_mov_b32 m0, 2; v_movrels_b32 v1, v4", lanes, (1, 6, same)),
                moves("s_mov_b32 m0, 2; v_movrelsd_b32 v1, v4", lanes, (3, 6, same)),
                moves("s_mov_b32 m0, 0x10003; v_movrelsd_2_b32 v1, v4", lanes, (2, 7, same)),
                moves("s_mov_b32 m0, 0x10003; v_swaprel_b32 v1, v4", lanes, (2, 7, same), (7, 2, same)),
                moves("s_mov_b32 m0, 900; v_movrels_b32 v1, v4", lanes, (1, 0, same)),
                moves("s_mov_b32 m0, 900; v_movreld_b32 v1, v4; v_pipeflush", lanes),
            ]
            step, after = moves("v_swap_b16 v0.h, v1.l", lanes, exec_mask=-1)
            after.view(np.uint16)[:, 1:3] = step.before.view(np.uint16)[:, 2:0:-1]
            self.assert_steps("gfx1201", lanes, [*steps, (step, after)])

    def test_permutes_stay_inside_their_group_of_lanes(self):
        sources = {
            "bcast": lambda lane, _: lane // 8 * 8 + 3,
            "up": lambda lane, _: lane - 3 if lane % 8 >= 3 else lane,
            "down": lambda lane, _: lane + 3 if lane % 8 < 5 else lane,
            "xor": lambda lane, _: lane ^ 3,
        }
        steps = [moves(f"v_permlane_{name}_b32 v0, v0, 3, 8", 32, (0, 0, source)) for name, source in sources.items()]
        self.assert_steps("gfx1250", 32, [*steps, swap_blocks("v_permlane16_swap_b32", 32, 16)])

    def test_v_illegal_is_a_fault(self):
        code = compile_kernel('#include "gpu.h"\nKERNEL k(void) { __asm__ volatile("v_illegal"); }', "gfx1100")
        self.assertEqual(run(code, "--grid", 1).outcome, "fault")


# An operation, then cases of its sources and its result in hexadecimal.
ANY_TARGET = """
    v_exp_f32: ff800000 0, 80000000 3f800000, 7f800000 7f800000, c2fe0000 0, 41200000 44800000
    v_log_f32: ff800000 ffc00000, bf800000 ffc00000, 80000000 ff800000, 1 ff800000, 3f800000 0, 7f800000 7f800000
    v_rcp_f32: ff800000 80000000, c0000000 bf000000, 80000000 ff800000, 1 7f800000, 7f000000 0
    v_rsq_f32: ff800000 ffc00000, 80000000 ff800000, 0 7f800000, 40800000 3f000000, 7f800000 0
    v_sqrt_f32: ff800000 ffc00000, 80000000 80000000, 40800000 40000000, 7f800000 7f800000
    v_sin_f32: ff800000 ffc00000, ff7fffff 0, 80000000 80000000, 3e800000 3f800000
    v_cos_f32: 7f800000 ffc00000, ff7fffff 3f800000, 80000000 3f800000, 3e800000 0
    v_add_f32: 7f800001 3f800000 7fc00001, 3f800000 ffc00005 ffc00005
    v_fma_f32: 3f800000 ff800002 7fc00003 ffc00002, 0 7f800000 3f800000 ffc00000
    v_cvt_f32_f64 v6, v[0:1]: 60000000 fff00001 ffc0000b
    v_fmamk_f32 v6, v0, 0xbd, v1: 3f800000 0 bd
    v_fmaak_f32 v6, v0, v1, 0xf2: 0 0 f2
    v_fmaak_f32 v6, v0, v1, 0xff: 0 0 ff
    v_mov_b32: 7f800001 7f800001
    v_div_fixup_f32: 1 0 0 ffc00000, 1 7f800000 ff800000 ffc00000, 1 80000000 3f800000 ff800000
    v_div_fixup_f32: 1 7f800001 ff800002 ffc00002, 1 7f800001 0 7fc00001, 40000000 bf800000 40000000 c0000000
"""
GFX9 = """
    v_max_f32: 7f800001 3f800000 7fc00001, 3f800000 ff800001 ffc00001, 7fc00001 3f800000 3f800000
    v_min_f16: 7c01 3c00 7e01, 7e01 3c00 3c00
    v_minimum3_f32: 7fc00001 7f800002 0 7fc00002, 0 0 ffc00001 ffc00001
    v_log_f16: bc00 fe00, 8000 fc00
    v_div_fixup_f16: 1 0 0 fe00, 4000 bc00 4000 c000
    v_div_fixup_legacy_f16: 1 7c00 bc00 8000, 1 0 3c00 7c00
    v_pk_add_u16 v6, v0, -2: 50005 40003
    v_pk_add_u16 v6, v0, 1.0: 50005 3f850005
    v_pk_add_f16 v6, v0, 1.0: 40004000 40004200
    v_pk_add_f16 v6, v0, 1.0 op_sel_hi:[1,0]: 40004000 42004200
"""
GFX12 = """
    v_fmaak_f16 v6.l, v0.l, v1.l, 0xf2: 0 0 f2
    v_dual_mov_b32 v7, 0 :: v_dual_fmamk_f32 v6, v0, 0xf2, v1: 3f800000 0 f2
    s_mov_b32 s20, 0\\ns_fmaak_f32 s20, s20, s20, 0xbd\\nv_mov_b32 v6, s20: bd
    v_cvt_pk_rtz_f16_f32_e64 v6, v0, v1 mul:2: 3f800000 40000000 40003c00
    v_max_num_f32: 7f800001 3f800000 3f800000, 7f800001 7f800002 7fc00001
    v_maximum_f32: 7fc00001 7f800002 7fc00002, 3f800000 ffc00001 ffc00001
    v_pk_add_u16 v6, v0, 0x20001: 50005 70006
    v_pk_fmac_f16 v6, 0x40004000, v0: 40003c00 44004000
"""


def examples(table, lanes):
    for line in table.strip().splitlines():
        text, _, cases = line.strip().rpartition(": ")
        rows = np.resize(
            [[int(word, 16) for word in case.split()] for case in cases.split(",")],
            (lanes, len(cases.split(",")[0].split())),
        )
        before = np.zeros((lanes, 8), np.uint32)
        before[:, : rows.shape[1] - 1] = rows[:, :-1]
        after = before.copy()
        after[:, 6] = rows[:, -1]
        operands = "" if " " in text else " v6" + "".join(f", v{i}" for i in range(rows.shape[1] - 1))
        yield Step(text + operands, before), after


class CornerCases(StepTest):
    def test_a_lane_pattern_that_looks_like_an_inline_constant_moves_the_right_lanes(self):
        before = np.zeros((32, 8), np.uint32)
        before[:, 0] = np.arange(32, dtype=np.float32).view(np.uint32)
        before[:, 1] = np.float32(1).view(np.uint32)
        quads = [("quad_perm", lanes) for lanes in ([1, 0, 3, 2], [0, 1, 0, 3], [0, 1, 2, 3], [3, 3, 3, 3])]
        eights = [("dpp8", [*lanes, 0, 0, 0, 0, 0]) for lanes in ([1, 6, 2], [7, 7, 3])]
        steps = []
        for name, pattern in quads + eights:
            source = np.arange(32) // len(pattern) * len(pattern) + np.resize(pattern, 32)
            half = source.astype(np.float16).view(np.uint16).astype(np.uint32)
            for text, wanted in (
                ("v_fma_mixlo_f16 v6, v0, v1, v2", half),
                ("v_fma_mixhi_f16 v6, v0, v1, v2", half << 16),
                ("v_cvt_u32_f32 v6, v0", source),
            ):
                after = before.copy()
                after[:, 6] = wanted
                steps.append((Step(f"{text} {name}:{pattern}", before), after))
        for target in ("gfx1100", "gfx1201", "gfx1250"):
            self.assert_steps(target, 32, steps)

    def test_only_rdna4_flushes_denormals_in_cube_maps_and_the_direct3d_fma(self):
        kept = "v_fma_dx9_zero_f32: 1 40000000 0 2, 800000 3f000000 0 400000\nv_cubema_f32: 0 0 1 2"
        flushed = "v_fma_dx9_zero_f32: 1 40000000 0 0, 800000 3f000000 0 0\nv_cubema_f32: 0 0 1 0"
        for target, table in (("gfx1100", kept), ("gfx1201", flushed), ("gfx1250", kept)):
            self.assert_steps(target, 32, list(examples(table, 32)))

    def test_nans_infinities_and_packed_constants_are_as_the_manuals_say(self):
        self.assert_steps("gfx950", 64, [*examples(ANY_TARGET, 64), *examples(GFX9, 64)])
        self.assert_steps("gfx1201", 32, [*examples(ANY_TARGET, 32), *examples(GFX12, 32)])
        self.assert_steps(
            "gfx1250", 32, list(examples("v_pk_add_bf16 v6, v0, 2.0 op_sel:[0,1]: 40003f80 40804040", 32))
        )


class Constants(TestCase):
    def test_pairs_of_constants_mean_what_the_compiler_takes_them_to(self):
        pairs = [(1, 1), (-4, -4), (2, 0), (0, 2), (3, 3), (1, 5), (-1, 2)]
        kinds = ("short", "_Float16", "__bf16", "float")
        lines = [
            f"{{ typedef {kind} T __attribute__((ext_vector_type(2))); T x = {{TID, TID + 1}};"
            ' __asm__("" : "+v"(x));'
            f" x = {expression.replace('K', f'(T){{{low}, {high}}}')}; *out++ = x.x; *out++ = x.y; }}"
            for kind in kinds
            for expression in ("x + K", "x * K", "x * x + K")
            for low, high in pairs
        ]
        source = f'#include "gpu.h"\nKERNEL k(GLOBAL float *out) {{ out += TID * {2 * len(lines)};{"".join(lines)} }}'
        x, k = np.arange(8).reshape(8, 1, 1) + [0, 1], np.array(pairs)
        wanted = np.tile(np.concatenate([x + k, x * k, x * x + k], axis=1), (1, len(kinds), 1))
        for target in ("gfx950", "gfx1100", "gfx1250"):
            launch = ["--grid", 1, "--block", 8, "--arg", f"{wanted.size}xf32", "--save", "0=out.npy"]
            self.assert_outcome(run(compile_kernel(source, target), *launch, cwd=self.folder), "clean")
            np.testing.assert_array_equal(np.load(self.folder / "out.npy").reshape(wanted.shape), wanted, target)


class Division(TestCase):
    def test_the_compilers_division_rounds_correctly_over_the_whole_range(self):
        rng, count = random.Random(0), 1 << 15
        for kind, name in (("f16", "_Float16"), ("f32", "float"), ("f64", "double")):
            size = int(kind[1:])
            pairs = np.random.default_rng(0).integers(0, 2**size, (count, 2), f"u{size // 8}")
            pairs[:4096] = np.array([[edge_bits(rng, kind) for _ in "ab"] for _ in range(4096)], pairs.dtype)
            pairs = pairs.view(f"f{size // 8}")
            np.save(self.folder / "pairs.npy", pairs)
            with np.errstate(all="ignore"):
                wanted = pairs[:, 0] / pairs[:, 1]
            source = f"""#include "gpu.h"
                KERNEL k(GLOBAL {name} *out, GLOBAL {name} (*in)[2]) {{
                  unsigned i = GROUP * 256 + TID;
                  out[i] = in[i][0] / in[i][1];
                }}"""
            for target in ("gfx942", "gfx1201"):
                launch = [
                    "--grid",
                    count // 256,
                    "--arg",
                    f"{count}x{kind}",
                    "--arg",
                    "@pairs.npy",
                    "--save",
                    "0=out.npy",
                ]
                self.assert_outcome(run(compile_kernel(source, target), *launch, cwd=self.folder), "clean")
                got = np.load(self.folder / "out.npy")
                wrong = (got.view(f"u{size // 8}") != wanted.view(f"u{size // 8}")) & ~(
                    np.isnan(got) & np.isnan(wanted)
                )
                self.assertEqual([[float(x).hex() for x in (*pairs[i], got[i])] for i in np.flatnonzero(wrong)[:4]], [])
