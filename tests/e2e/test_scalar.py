"""The scalar ALU and the control instructions, against the manuals' pseudocode written out in Python."""

import math
import operator
import re
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
from harness import TARGETS, compile_kernel, run, run_tool
from scalars import signed
from testbench import EXEC, M0, SCC, VCC, Bench, BenchTest, benches, read, registers, write

BITWISE = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn1|and_not0": lambda a, b: ~a & b,
    "andn2|and_not1": lambda a, b: a & ~b,
    "orn1|or_not0": lambda a, b: ~a | b,
    "orn2|or_not1": lambda a, b: a | ~b,
}
RELATIONS = {"eq": operator.eq, "gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
RELATIONS["lg"] = lambda a, b: a < b or a > b
NONZERO = "nonzero"


def digits(x):
    """The first source's bits, lowest first."""
    return f"{x.a % (1 << x.width):0{x.width}b}"[::-1]


def number(bits):
    return int("".join(bits)[::-1], 2)


def quads(x):
    return ["1" if "1" in digits(x)[at : at + 4] else "0" for at in range(0, x.width, 4)]


def carry(value):
    return value, not 0 <= value < 1 << 32


def overflow(value):
    return value, value != signed(value, 32)


def field(x):
    size = x.b >> 16 & 127
    value = x.a >> x.b % x.width & (1 << size) - 1
    return signed(value, size) if size and x.is_signed else value


# The stem; the sources (w is as wide as the type, 1 is a dword, k an immediate); the result, alone or with SCC.
INTEGER = [
    ("mov", "w", lambda x: x.a),
    ("movk", "k", lambda x: x.a),
    ("cmov", "w", lambda x: x.a if x.scc else x.d),
    ("cmovk", "k", lambda x: x.a if x.scc else x.d),
    ("cselect", "ww", lambda x: x.a if x.scc else x.b),
    ("add(_co)?", "ww", lambda x: (overflow if x.is_signed else carry)(x.a + x.b)),
    ("sub(_co)?", "ww", lambda x: (overflow if x.is_signed else carry)(x.a - x.b)),
    ("addc|add_co_ci", "ww", lambda x: carry(x.a + x.b + x.scc)),
    ("subb|sub_co_ci", "ww", lambda x: carry(x.a - x.b - x.scc)),
    ("addk(_co)?", "k", lambda x: overflow(x.d + x.a)),
    ("lshl[1-4]_add", "ww", lambda x: carry((x.a << int(x.name[6])) + x.b)),
    ("add_nc", "ww", lambda x: x.a + x.b),
    ("sub_nc", "ww", lambda x: x.a - x.b),
    ("mul", "ww", lambda x: x.a * x.b),
    ("mulk", "k", lambda x: x.d * x.a),
    ("mul_hi", "ww", lambda x: x.a * x.b >> 32),
    ("abs", "w", lambda x: (abs(x.a), NONZERO)),
    ("absdiff", "ww", lambda x: (abs(signed(x.a - x.b, 32)), NONZERO)),
    ("min", "ww", lambda x: (min(x.a, x.b), x.a < x.b)),
    ("max", "ww", lambda x: (max(x.a, x.b), x.a > x.b if x.target in ("gfx90a", "gfx1030", "gfx1100") else x.a >= x.b)),
    ("not", "w", lambda x: (~x.a, NONZERO)),
    *((stem, "ww", lambda x, rule=rule: (rule(x.a, x.b), NONZERO)) for stem, rule in BITWISE.items()),
    ("wqm", "w", lambda x: (number(4 * bit for bit in quads(x)), NONZERO)),
    ("quadmask", "w", lambda x: (number(quads(x)), NONZERO)),
    ("lshl", "w1", lambda x: (x.a << x.b % x.width, NONZERO)),
    ("lshr|ashr", "w1", lambda x: (x.a >> x.b % x.width, NONZERO)),
    ("bfe", "w1", lambda x: (field(x), NONZERO)),
    ("bfm", "11", lambda x: (1 << x.a % x.width) - 1 << x.b % x.width),
    ("brev", "w", lambda x: int(digits(x), 2)),
    ("bcnt[01]", "w", lambda x: (digits(x).count(x.name[6]), NONZERO)),
    ("ff0", "w", lambda x: digits(x).find("0")),
    ("ff1|ctz", "w", lambda x: digits(x).find("1")),
    ("flbit|clz|cls", "w", lambda x: digits(x)[::-1].find("0" if x.a < 0 else "1")),
    ("sext", "1", lambda x: signed(x.a, x.width)),
    ("bitset0", "1", lambda x: x.d & ~(1 << x.a % x.width)),
    ("bitset1", "1", lambda x: x.d | 1 << x.a % x.width),
    ("bitreplicate", "w", lambda x: number(2 * bit for bit in digits(x))),
    ("pack_..", "11", lambda x: (x.a >> 16 * (x.name[7] == "h")) % 65536 | x.b >> 16 * (x.name[8] == "h") << 16),
    *((f"cmp_{stem}", "ww", lambda x, rule=rule: (None, rule(x.a, x.b))) for stem, rule in RELATIONS.items()),
    *((f"cmpk_{stem}", "k", lambda x, rule=rule: (x.d, rule(x.d, x.a))) for stem, rule in RELATIONS.items()),
    ("bitcmp[01]", "w1", lambda x: (None, digits(x)[x.b % x.width] == x.name[8])),
]
TOP = 1 << 31 | 1 << 63
INTEGER_PAIRS = [(0, 0), (-1, 1), (TOP, TOP), (~TOP, 0x50003), (TOP | 0x8765, 0x1F0001), (0x1234_0000_0F00, ~TOP)]


def add_integer_step(bench, name, shape, rule, a, b):
    types = re.findall(r"_([biu])(\d+)", name)
    is_signed, width, result = types[-1][0] == "i", int(types[-1][1]), int(types[0][1]) // 32
    before = bench.state()
    write(before.s, 0, 2, b if shape == "k" else bench.bits(64))
    operands, values = [], []
    for first, letter, value in zip((2, 4), shape, (a, b), strict=False):
        bits = {"k": 16, "1": 32, "w": width}[letter]
        write(before.s, first, 2, value)
        values.append(signed(value, bits) if is_signed else value % (1 << bits))
        operands.append(hex(value % 65536) if letter == "k" else registers("s", first, bits // 32))
    old = signed(read(before.s, 0), 32) if is_signed else read(before.s, 0, result)
    inputs = SimpleNamespace(a=values[0], b=values[-1], d=old, scc=int(before.s[SCC]), name=name, width=width)
    inputs.is_signed, inputs.target = is_signed, bench.target
    value, scc = answer if isinstance(answer := rule(inputs), tuple) else (answer, inputs.scc)
    after = bench.add(f"{name} {', '.join([registers('s', 0, result)] * (value is not None) + operands)}", before)
    if value is not None:
        write(after.s, 0, result, value)
    after.s[SCC] = read(after.s, 0, result) != 0 if scc is NONZERO else scc


FLOAT = [
    ("add", 2, operator.add),
    ("sub", 2, operator.sub),
    ("mul", 2, operator.mul),
    ("ceil", 1, np.ceil),
    ("floor", 1, np.floor),
    ("trunc", 1, np.trunc),
    ("rndne", 1, np.rint),
    ("min_num", 2, np.fmin),
    ("max_num", 2, np.fmax),
    ("minimum", 2, np.minimum),
    ("maximum", 2, np.maximum),
]
FLOAT_PAIRS = [(2.5, -1.1), (-0.3, 3e-6), (100.7, 100.7), (math.inf, 7.0), (math.nan, 1.5), (-3.5, math.nan)]


def bits_of(value):
    return int.from_bytes(value.tobytes(), "little")


def single(value):
    return bits_of(np.float32(value))


def add_scalar(bench, text, given, changed):
    """Each is a dictionary from registers to their values."""
    before = bench.state(all_active=True)
    before.s[list(given)] = list(given.values())
    bench.add(text, before).s[list(changed)] = list(changed.values())


class ScalarArithmetic(BenchTest):
    def test_integer_instructions_compute_what_the_pseudocode_does(self):
        chosen = benches(0, 0)
        for bench in chosen:
            for stem, shape, rule in INTEGER:
                for match in bench.matching(rf"s_({stem})(_[biu]\d+)+"):
                    for a, b in [*INTEGER_PAIRS, (bench.bits(64), bench.bits(64) & ~0x600000)]:
                        add_integer_step(bench, match[0], shape, rule, a, b)
        self.assert_bench(*chosen)

    def test_a_maximum_of_equal_numbers_sets_scc_except_on_rdna3(self):
        for target, scc in (("gfx942", 1), ("gfx1100", 0), ("gfx1151", 1), ("gfx1201", 1)):
            bench = Bench(target)
            for mnemonic in ("s_max_i32", "s_max_u32"):
                add_scalar(bench, f"{mnemonic} s0, s2, s3", {2: 7, 3: 7, SCC: 1 - scc}, {0: 7, SCC: scc})
            self.assert_bench(bench)

    def test_exec_instructions_save_the_old_mask_or_the_new(self):
        chosen = benches(0, 0)
        for bench in chosen:
            for stem, rule in BITWISE.items():
                for match in bench.matching(rf"s_(?:{stem})_(save|wr)exec_b(\d+)"):
                    before, count = bench.state(), int(match[2]) // 32
                    after = bench.add(f"{match[0]} {registers('s', 0, count)}, {registers('s', 2, count)}", before)
                    write(after.s, EXEC, count, rule(read(before.s, 2, count), read(before.s, EXEC, count)))
                    write(after.s, 0, count, read((before if match[1] == "save" else after).s, EXEC, count))
                    after.s[SCC] = 1
        self.assert_bench(*chosen)

    def test_float_instructions_agree_with_numpy(self):
        chosen = benches(0, 0)
        comparisons = RELATIONS | {"u": lambda a, b: math.isnan(a) or math.isnan(b)}
        comparisons |= {
            "o" if stem == "u" else f"n{stem}": lambda a, b, f=f: not f(a, b) for stem, f in comparisons.items()
        }
        for bench in chosen:
            for match in bench.matching(r"s_(?!cvt)(\w+)_f(16|32)"):
                kind = np.float16 if match[2] == "16" else np.float32
                for a, b in ((kind(a), kind(b)) for a, b in FLOAT_PAIRS):
                    given = {2: bits_of(a), 3: bits_of(b), 0: bits_of(kind(0.1))}
                    for _, count, rule in (row for row in FLOAT if row[0] == match[1]):
                        text = f"{match[0]} s0, s2{', s3' * (count - 1)}"
                        add_scalar(bench, text, given, {0: bits_of(rule(*(a, b)[:count]))})
                    if match[1].startswith("cmp_"):
                        add_scalar(bench, f"{match[0]} s2, s3", given, {SCC: int(comparisons[match[1][4:]](a, b))})
                    if match[1].startswith("fma") and math.isfinite(a + b):
                        a_, b_, c_ = (Fraction(float(value)) for value in (a, b, kind(0.1)))
                        forms = {"fmac": "s2, s3", "fmaak": f"s2, s3, {given[0]}", "fmamk": f"s2, {given[3]}, s0"}
                        fused = kind(float(a_ * b_ + c_))
                        add_scalar(bench, f"{match[0]} s0, {forms[match[1]]}", given, {0: bits_of(fused)})
        self.assert_bench(*chosen)

    def test_conversions_round_and_saturate(self):
        bench = Bench("gfx1201", 0, 0, 0)
        for text, source, result in [
            ("s_cvt_f32_i32 s0, s2", 0xFEFFFFFF, single(-16777216)),
            ("s_cvt_f32_u32 s0, s2", 0xFFFFFFFF, single(2**32)),
            ("s_cvt_i32_f32 s0, s2", single(-2.9), 0xFFFFFFFE),
            ("s_cvt_i32_f32 s0, s2", single(3e9), 0x7FFFFFFF),
            ("s_cvt_i32_f32 s0, s2", single(math.nan), 0),
            ("s_cvt_u32_f32 s0, s2", single(-1), 0),
            ("s_cvt_u32_f32 s0, s2", single(3e9), 3000000000),
            ("s_cvt_f16_f32 s0, s2", single(1.0009), 0x3C01),
            ("s_cvt_f32_f16 s0, s2", 0x4000_BC00, single(-1)),
            ("s_cvt_hi_f32_f16 s0, s2", 0x4000_BC00, single(2)),
            ("s_cvt_pk_rtz_f16_f32 s0, s2, -2.0", single(1.0009), 0xC000_3C00),
            ("s_round_mode 1; s_cvt_f32_u32 s0, s2; s_round_mode 0", 16777217, single(16777218)),
            ("s_denorm_mode 12; s_add_f32 s0, s2, s2; s_denorm_mode 15", 5, 0),
            ("s_add_f32 s0, s2, s2", 5, 10),
            ("s_add_f16 s0, s2, 0.5", 0x3C00, 0x3E00),
            ("s_add_f16 s0, s2, 0.15915494", 0, 0x3118),
        ]:
            add_scalar(bench, text, {2: source}, {0: result})
        self.assert_bench(bench)

    def test_constants_take_the_width_and_sign_of_their_operand(self):
        old, new = Bench("gfx942", 0, 0, 0), Bench("gfx1250", 0, 0, 0)
        for bench, text, low, high in [
            (old, "s_mov_b64 s[0:1], -16", 0xFFFFFFF0, 0xFFFFFFFF),
            (old, "s_mov_b64 s[0:1], 0x80000001", 0x80000001, 0),
            (old, "s_mov_b64 s[0:1], 1.0", 0, 0x3FF00000),
            (old, "s_mov_b32 s0, 0.15915494; s_mov_b32 s1, -4.0", 0x3E22F983, single(-4)),
            (old, "s_mov_b32 s0, src_vccz; s_mov_b32 s1, src_execz", 1, 0),
            (new, "s_mov_b64 s[0:1], 0x123456789abcdef0", 0x9ABCDEF0, 0x12345678),
            (new, "s_mov_b64 s[0:1], 0x80000001", 0x80000001, 0),
            (new, "s_mov_b64 null, -1; s_mov_b64 s[0:1], null", 0, 0),
        ]:
            add_scalar(bench, text, {VCC: 0, VCC + 1: 0}, {0: low, 1: high})
        self.assert_bench(old, new)

    def test_relative_moves_add_m0_to_a_register_number(self):
        bench, given = Bench("gfx1201", 0, 0, 0), {number: 100 + number for number in range(M0)}
        add_scalar(bench, "s_movrels_b32 s0, s3", given | {M0: 4}, {0: 107})
        add_scalar(bench, "s_movrels_b64 s[0:1], s[2:3]", given | {M0: 4}, {0: 106, 1: 107})
        add_scalar(bench, "s_movreld_b32 s1, s3", given | {M0: 4}, {5: 103})
        add_scalar(bench, "s_movreld_b64 s[0:1], s[2:3]", given | {M0: 8}, {8: 102, 9: 103})
        add_scalar(bench, "s_movrelsd_2_b32 s5, s7", given | {M0: 12 << 16 | 10}, {17: 117})
        add_scalar(bench, "s_movrelsd_2_b32 s4, s7", given | {M0: 12 << 16 | 10}, {16: 117})
        self.assert_bench(bench)


# With their operands.
WITHOUT_EFFECT = {
    r"s_(nop|clause|version|setprio.*|(inc|dec)perflevel|ttracedata_imm|sleep|monitor_sleep|delay_alu)": "1",
    r"s_(sethalt|set_inst_prefetch_distance|wait_\w*cnt|wait_alu|wait_event|waitcnt|waitcnt_depctr)": "0",
    r"s_(ttracedata|icache_inv|wakeup|wait_idle|barrier|dcache_(inv|wb)\w*|gl1_inv)|ds_nop": "",
    r"buffer_(inv|invl2|wbl2|wbinvl1|wbinvl1_vol|gl[01]_inv)|global_(inv|wb|wbinv)": "",
    r"s_waitcnt_\w+cnt": "null, 0",
    r"s_(sleep_var|wakeup_barrier)": "m0",
    r"s_trap": "3",
    r"s_sendmsg": "sendmsg(MSG_INTERRUPT)",
    r"s_dcache_discard\w*": "s[40:41], 0",
    r"s_prefetch_(data|inst)": "s[0:1], 0, s2, 1",
    r"s_prefetch_\w+_pc_rel": "0, s2, 1",
    r"s_buffer_prefetch_data": "s[0:3], 0, s4, 1",
    r"s_atc_probe": "1, s[0:1], 0",
    r"s_atc_probe_buffer": "1, s[0:3], 0",
    r"global_prefetch_b8": "v[0:1], off",
    r"flat_prefetch_b8": "v[0:1]",
}
ENDINGS = {
    "s_endpgm": ("", "clean"),
    "s_endpgm_saved": ("", "clean"),
    "s_endpgm_ordered_ps_done": ("", "clean"),
    "s_trap": ("2", "fault"),
    "s_sethalt": ("1", "fault"),
    "s_sendmsghalt": ("sendmsg(MSG_INTERRUPT)", "fault"),
    "s_code_end": ("", "fault"),
    "s_nop": ("0", "unsupported"),
}


class Control(BenchTest):
    def test_hints_waits_and_cache_operations_change_no_value(self):
        chosen = benches(256, 2)
        for bench in chosen:
            for pattern, operands in WITHOUT_EFFECT.items():
                for match in bench.matching(pattern):
                    bench.add(f"{match[0]} {operands}", bench.state())
        self.assert_bench(*chosen)

    def test_branches_test_only_the_lanes_that_the_wave_has(self):
        chosen = [*benches(0, 0), Bench("gfx1100", 64, 0, 0)]
        for bench in chosen:
            for match in bench.matching(r"s_c?branch_?(scc|vcc|exec|cdbg|)(\w*)"):
                first = {"scc": SCC, "vcc": VCC, "exec": EXEC}.get(match[1], 8)
                for low, high in ((0, 0), (1, 0), (0, 1))[: 2 if first == SCC else 3]:
                    is_set = low or high and bench.lanes == 64
                    taken = not match[1] or match[1] != "cdbg" and is_set == (match[2] in ("1", "nz"))
                    given = {0: 7, first: low} | ({} if first == SCC else {first + 1: high})
                    add_scalar(bench, f"{match[0]} 1; s_mov_b32 s0, 9", given, {} if taken else {0: 9})
        self.assert_bench(*chosen)

    def test_calls_and_jumps_count_from_the_next_instruction(self):
        chosen = benches(0, 0)
        here = "s_getpc_b64 s[48:49]; s_mov_b32 s52, s48; s_add_u32 s48, s48, 20; s_addc_u32 s49, s49, 0"
        for bench in chosen:
            skipped, distance = "s_mov_b32 s0, 9", "s_sub_u32 s1, s54, s52"
            add_scalar(bench, f"{here}; s_setpc_b64 s[48:49]; {skipped}", {}, {SCC: 0})
            add_scalar(bench, f"{here}; s_swappc_b64 s[54:55], s[48:49]; {skipped}; {distance}", {}, {1: 16, SCC: 0})
            add_scalar(bench, f"{here}; s_call_b64 s[54:55], 1; {skipped}; {distance}", {}, {1: 16, SCC: 0})
        add_scalar(chosen[TARGETS.index("gfx1250")], "s_add_pc_i64 4; s_mov_b32 s0, 9", {}, {})
        add_scalar(chosen[TARGETS.index("gfx1250")], "s_add_pc_i64 s[2:3]; s_mov_b32 s0, 9", {2: 4, 3: 0}, {})
        self.assert_bench(*chosen)

    def test_mode_keeps_the_field_that_is_set(self):
        chosen = benches(0, 0)
        for bench in chosen:
            text = "s_setreg_b32 hwreg(1, 1, 3), s2; s_getreg_b32 s0, hwreg(1, 0, 8)"
            text += "; s_setreg_imm32_b32 hwreg(1, 0, 4), 0; s_getreg_b32 s1, hwreg(1, 2, 4)"
            add_scalar(bench, text, {2: 0xFD}, {0: 0xFA, 1: 0xC})
        self.assert_bench(*chosen)

    def test_every_clock_advances(self):
        chosen = benches(0, 0)
        clocks = {r"s_mem(real)?time|s_get_shader_cycles_u64": "s[{0}:{1}]"}
        clocks[r"s_sendmsg_rtn_b32"] = "s{0}, sendmsg(MSG_RTN_GET_REALTIME)"
        clocks[r"s_sendmsg_rtn_b64"] = "s[{0}:{1}], sendmsg(MSG_RTN_GET_REALTIME)"
        for bench in chosen:
            for pattern, operands in clocks.items():
                for match in bench.matching(pattern):
                    first, second = (f"{match[0]} {operands.format(at, at + 1)}" for at in (52, 54))
                    add_scalar(bench, f"{first}; s_sleep 1; {second}; s_cmp_gt_u32 s54, s52", {SCC: 0}, {SCC: 1})
        self.assert_bench(*chosen)

    def test_index_mode_moves_the_chosen_operands(self):
        bench = Bench("gfx942", 0, 0, 8)
        before = bench.state(all_active=True)
        before.s[[2, M0]] = 3, 0
        text = "s_set_gpr_idx_on s2, gpr_idx(SRC0); v_mov_b32 v0, v1; s_set_gpr_idx_idx 5"
        text += "; s_set_gpr_idx_mode gpr_idx(DST); v_mov_b32 v1, v2; s_set_gpr_idx_off; v_mov_b32 v1, v3"
        after = bench.add(text, before)
        after.v[:, [0, 6, 1]], after.s[M0] = before.v[:, [4, 2, 3]], 0x8005
        self.assert_bench(bench)

    def test_vskip_skips_vector_instructions_and_no_others(self):
        bench = Bench("gfx942", 0, 256, 8)
        for operands, skips in (("s2, 1", True), ("s2, 2", False), ("6, s3", True), ("1, 0", True), ("1, 1", False)):
            before = bench.state(all_active=True)
            before.s[2:4], before.v[:, 0] = (3, 34), 4 * np.arange(64)
            text = f"s_setvskip {operands}; v_mov_b32 v1, 7; global_store_dword v0, v2, s[40:41]; s_mov_b32 s0, 5"
            after = bench.add(f"{text}; s_getreg_b32 s1, hwreg(1, 28, 1); s_setvskip 0, 0; v_mov_b32 v3, 9", before)
            after.s[:2], after.v[:, 3] = (5, skips), 9
            if not skips:
                after.v[:, 1], after.memory[:] = 7, before.v[:, 2].copy().view(np.uint8)
        self.assert_bench(bench)

    def test_bytes_that_are_no_instruction_are_listed_by_info_and_fault_under_every_check(self):
        code = compile_kernel('#include "gpu.h"\nKERNEL k(void) { __asm__ volatile(".long 0xffffffff"); }', "gfx942")
        self.assertIn("these bytes are no instruction", run_tool("info", code).stdout)
        self.assert_outcome(run(code, "--grid", 1, "--check", "uninitialized"), "fault", "illegal-instruction")

    def test_a_wave_ends_or_stops_where_it_is_told_to(self):
        # The instruction after it is one that we lack.
        kernel = 'KERNEL {0}(void) {{ __asm__ volatile("{0} {1}\\ns_rfe_b64 s[0:1]"); }}\n'
        source = '#include "gpu.h"\n' + "".join(kernel.format(name, row[0]) for name, row in ENDINGS.items())
        for name, (_, outcome) in ENDINGS.items():
            with self.subTest(name):
                self.assertEqual(run(compile_kernel(source, "gfx1100"), "--kernel", name, "--grid", 1).outcome, outcome)
