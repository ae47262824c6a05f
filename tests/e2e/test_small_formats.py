"""Dot products, and conversions to and from the small float formats, against tables of each format's values."""

import re
import zlib

import numpy as np
from registers import (
    FAST_SUMS,
    FP16_OVFL,
    REGISTERS,
    Step,
    StepTest,
    bits_of,
    decode,
    encode,
    format_on,
    items,
    neighbours,
    put,
    span,
    spelled,
    values_of,
)

FIRST, SECOND, RANDOM, SCALE, RESULT = 0, 32, 48, 50, 56  # first registers
LANES = {"gfx942": 64, "gfx950": 64, "gfx1100": 32, "gfx1201": 32, "gfx1250": 32, "gfx1030": 32}
KEEP, SATURATE = 0xF0, 0xF0 | FP16_OVFL
PLAIN = "v_cvt{,_pk}_f32_{fp8,bf8} v_cvt_{pk,sr}_{fp8,bf8}_f32"
CONVERSIONS = {
    "gfx942": PLAIN,
    "gfx1201": PLAIN,
    "gfx950": PLAIN
    + """ v_cvt_sr_{f16,bf16}_f32 v_cvt_scalef32_{f32,f16}_{fp8,bf8} v_cvt_scalef32_2xpk16_{fp6,bf6}_f32
    v_cvt_scalef32_pk_{f32,f16,bf16}_{fp8,bf8,fp4} v_cvt_scalef32_pk_{fp8,bf8,fp4}_{f32,f16,bf16}
    v_cvt_scalef32_pk32_{f32,f16,bf16}_{fp6,bf6} v_cvt_scalef32_pk32_{fp6,bf6}_{f16,bf16}
    v_cvt_scalef32_sr_{fp8,bf8,pk_fp4,pk32_fp6,pk32_bf6}_{f32,f16,bf16}""",
    "gfx1250": PLAIN
    + """ v_cvt{,_pk}_f16_{fp8,bf8} v_cvt_{pk,sr}_{fp8,bf8}_f16 v_cvt_sr_pk_{f16,bf16}_f32
    v_cvt_scale_pk8_{f32,f16,bf16}_{fp8,bf8,fp4} v_cvt_scale_pk16_{f32,f16,bf16}_{fp6,bf6}
    v_cvt_scalef32{,_sr}_{pk8_fp8,pk8_bf8,pk8_fp4,pk16_fp6,pk16_bf6}_{f32,f16,bf16}""",
}
# The codes that an overflow and a NaN get, before the sign. Formats that have neither saturate.
SPECIAL = {"f16": (0x7C00, 0x7E00), "bf16": (0x7F80, 0x7FC0), "fp8": (0x7F, 0x7F), "bf8": (0x7C, 0x7E)}
SPECIAL |= {"fp8fnuz": (0x80, 0x80), "bf8fnuz": (0x80, 0x80), "e5m3": (0xFF, 0xFF)}


def random_registers(target, *seed):
    random = np.random.default_rng(zlib.crc32(repr((target, seed)).encode()))
    return random, random.integers(1 << 32, size=(LANES[target], REGISTERS), dtype=np.uint32)


def put_all(registers, first, name, codes, offset=0):
    lane, item = np.indices(codes.shape)
    put(registers, first, lane, item + offset, bits_of(name), codes)


def rounded(name, values, saturates, random=None, infinity=None):
    """`random` is a fraction of the last place, added before cutting. `infinity` is the code that one gets."""
    if name == "f32":
        with np.errstate(over="ignore"):
            return np.where(np.isnan(values), 0x7FC00000, encode(name, values))
    below, part, largest = neighbours(name, values)
    codes = below + ((part > 0.5) | (part == 0.5) & (below % 2 == 1) if random is None else part + random >= 1)
    overflow, nan = SPECIAL.get(name, (largest, largest))
    codes = np.where(codes > largest, largest if saturates else overflow, codes)
    codes = np.where(np.isinf(values), infinity or (largest if saturates and bits_of(name) == 8 else overflow), codes)
    codes = np.where(np.isnan(values), nan, codes)
    has_sign = np.signbit(values) & (name != "e5m3") & ((codes != 0) | ("fnuz" not in name))
    return codes | has_sign << bits_of(name) - 1


def draw_source(random, source, result, shape):
    """Any code of a small source. Of a wide one: the result's own values, ties, near ties, and the extremes."""
    if bits_of(source) <= 8:
        return random.permutation(np.arange(np.prod(shape)) + random.integers(256)).reshape(shape) % (
            1 << bits_of(source)
        )
    ladder = np.unique(np.abs(values_of(result)[np.isfinite(values_of(result))]))
    at = random.integers(len(ladder) - 1, size=shape)
    values = ladder[at] + np.diff(ladder)[at] * random.choice([0, 0.25, 0.46875, 0.5, 0.53125, 0.75], shape)
    edges = [0, ladder[1] / 2, ladder[1] / 64, *(ladder[-1] + np.diff(ladder)[-1] * np.array([0.25, 0.5, 3])), np.inf]
    values = np.where(random.random(shape) < 0.2, random.choice([*edges, np.nan], shape), values)
    return rounded(source, values * random.choice([-1, 1], shape), False)


def random_fractions(target, words, count, result):
    """What each item adds: the high bits of its word, which an LFSR renews."""
    words, columns = words.astype(np.int64), []
    is_split = target == "gfx1250" and count > 1
    for item in range(count):
        columns.append((words >> item % 2 * 16 & 0xFFFF) / 2**16 if is_split else words / 2**32)
        if item % 2 or not is_split:
            words = (words << 1 & 0xFFFFFFFF) ^ (words >> 31) * 197
    dropped = 2 ** {"f16": 13, "bf16": 16}.get(result, 20)
    return np.floor(np.stack(columns, axis=1) * dropped) / dropped


def conversion(
    target, mnemonic, suffix="", *, mode=KEEP, source_at=0, result_at=0, scales=None, exponents=(125, 130), sign=""
):
    """`source_at` and `result_at` count whole sources and results; `scales` gives each lane's scale byte."""
    scale, stochastic, doubled, packed, result, source = re.fullmatch(
        r"v_cvt(_scale|_scalef32)?(_sr)?(_2x)?_?(pk\d*)?_?([a-z]+\d+)_([a-z]+\d+)", mnemonic
    ).groups()
    result, source = (
        "e5m3" if name == "fp8" and "clamp" in suffix else format_on(target, name) for name in (result, source)
    )
    count = int(packed[2:] or 2) * (2 if doubled else 1) if packed else 1
    sources = 2 if doubled or (count == 2 and source == "f32" and not (scale and stochastic)) else 1
    random, registers = random_registers(target, mnemonic, suffix, mode)
    codes = draw_source(random, source, result, (len(registers), count))
    operands = [span(RESULT, -(-count * bits_of(result) // 32))]
    for which, first in enumerate((FIRST, SECOND)[:sources]):
        put_all(registers, first, source, codes[:, which::sources], source_at * count)
        operands.append(span(first, -(-count // sources * bits_of(source) // 32)))
    if target in ("gfx1201", "gfx1250"):  # they name the halves of a register
        operands[0] += "." + "lh"[result_at] if count * bits_of(result) == 16 else ""
        operands[1] += "." + "lh"[source_at] if count * bits_of(source) == 16 else ""
    values = decode(source, codes)
    if sign:
        operands[1], values[:, ::sources] = sign.format(operands[1]), -np.abs(values[:, ::sources])
    operands += [f"v{RANDOM}"] * bool(stochastic) + [f"v{SCALE}"] * bool(scale)

    is_widening = bits_of(result) > bits_of(source)
    if scale:
        powers = random.integers(*exponents, size=(len(registers), 4))
        put_all(registers, SCALE, "e8m0", powers)
        if scale == "_scalef32":
            registers[:, SCALE] = powers[:, 0] << 23 | random.integers(1 << 23, size=len(registers))
        lane = np.arange(len(registers))
        chosen = (
            powers[:, 0]
            if scale == "_scalef32"
            else powers[scales(lane) if scales else (lane % 16, lane // 16 * (bits_of(source) < 8))]
        )
        factor = values_of("e8m0")[chosen][:, None]
        values = np.copysign(values * factor if is_widening else values / factor, values)
    if is_widening:
        values = np.where(np.isnan(values), np.nan, values)  # a NaN has no sign
    fractions = random_fractions(target, registers[:, RANDOM], count, result) if stochastic else None
    is_nan_of_infinity = target == "gfx1250" and scale and mode == SATURATE and bits_of(result) == 8
    wanted = rounded(result, values, mode == SATURATE, fractions, SPECIAL[result][1] if is_nan_of_infinity else None)
    if target == "gfx1201":  # by AMD's measurements a NaN is negative, and an infinity never saturates
        wanted = np.where(np.isinf(values), rounded(result, values, False), wanted)
        wanted = wanted | np.isnan(values).astype(np.int64) << bits_of(result) - 1
    after = registers.copy()
    put_all(after, RESULT, result, wanted, result_at * count)
    return Step(f"{mnemonic} {', '.join(operands)} {suffix}", registers, mode), after


def with_lanes(expected, exec_mask=-1, exchanged=0):
    """The same, with only some lanes active, or with the first source stored in the lane that DPP will read."""
    step, after = expected
    lane = np.arange(len(after))
    step.exec_mask = exec_mask
    step.before[:, FIRST] = after[:, FIRST] = step.before[lane ^ exchanged, FIRST]
    return step, np.where(np.array([exec_mask >> int(at) & 1 for at in lane])[:, None], after, step.before)


def dot(target, mnemonic, suffix="", *, signs="uu", change=lambda a, b, c: (a, b, c), operands=None, half=0):
    """`change` does to the items what the modifiers should."""
    count, accumulates, result, first, second = re.fullmatch(
        r"v_(?:dual_)?dot(\d)(c|acc)?_(\w+?)_([a-z]+\d+)_?(.*)", mnemonic
    ).groups()
    random, registers = random_registers(target, mnemonic, suffix)
    third = RESULT if accumulates else SCALE
    names = [name.replace("iu", sign) for name, sign in zip((first, second or first), signs, strict=True)]
    values = []
    for name, at, width in zip([*names, result], (FIRST, SECOND + 1, third), (int(count), int(count), 1), strict=True):
        if name[0] in "iu":
            codes = items(registers, at, width, bits_of(name))
            values.append(
                np.where((name[0] == "i") & (codes >> bits_of(name) - 1 == 1), codes - (1 << bits_of(name)), codes)
            )
        else:
            values.append(random.choice([-3, -1.5, -0.25, 0.25, 0.5, 1, 2], (len(registers), width)))
            put_all(registers, at, name, encode(name, values[-1]), half if at == third else 0)
    if "clamp" in suffix and result[0] in "iu":  # near the limits
        values[2] = random.choice([-(2**31), 2**31 - 1] if result == "i32" else [0, 2**32 - 50], values[2].shape)
        put_all(registers, third, result, encode(result, values[2]))
    a, b, c = change(*values)
    total = (a * b).sum(axis=1, keepdims=True) + c
    if "clamp" in suffix:
        total = np.clip(total, *{"i32": (-(2**31), 2**31 - 1), "u32": (0, 2**32 - 1)}.get(result, (0, 1)))
    after = registers.copy()
    put_all(after, RESULT, result, encode(result, total), half)
    part = "." + "lh"[half] if bits_of(result) == 16 else ""
    operands = operands or f"v{RESULT}{part}, v{FIRST}, v{SECOND + 1}" + ("" if accumulates else f", v{third}{part}")
    return Step(f"{mnemonic} {operands} {suffix}", registers), after


class ConversionTest(StepTest):
    def test_every_conversion_rounds_overflows_and_saturates_as_its_format_says(self):
        for target, patterns in CONVERSIONS.items():
            steps = [conversion(target, name, mode=mode) for name in spelled(patterns) for mode in (KEEP, SATURATE)]
            self.assert_steps(target, LANES[target], steps)

    def test_extreme_scales_give_denormals_infinities_and_nans(self):
        names = spelled("v_cvt_scalef32_pk_{f32,f16,bf16}_bf8 v_cvt_scalef32_pk_fp8_{f32,bf16}")
        ranges, modes = ((0, 12), (245, 256)), (KEEP, SATURATE)
        steps = [
            conversion("gfx950", name, exponents=ends, mode=mode) for name in names for ends in ranges for mode in modes
        ]
        self.assert_steps("gfx950", 64, steps)

    def test_modifiers_choose_the_byte_or_half_and_keep_the_rest(self):
        self.assert_steps(
            "gfx950",
            64,
            [
                conversion("gfx950", "v_cvt_f32_fp8", "src0_sel:BYTE_3", source_at=3),
                conversion("gfx950", "v_cvt_pk_f32_bf8", "src0_sel:WORD_1", source_at=1),
                conversion("gfx950", "v_cvt_pk_fp8_f32", "op_sel:[0,0,1]", result_at=1, sign="-|{}|"),
                conversion("gfx950", "v_cvt_sr_bf8_f32", "op_sel:[0,0,1,0]", result_at=1),
                conversion("gfx950", "v_cvt_sr_f16_f32", "op_sel:[0,0,1]", result_at=1),
                conversion("gfx950", "v_cvt_scalef32_f16_fp8", "op_sel:[0,1,1]", source_at=2, result_at=1),
                conversion("gfx950", "v_cvt_scalef32_pk_f32_fp4", "op_sel:[1,0,0]", source_at=1),
                conversion("gfx950", "v_cvt_scalef32_pk_bf16_fp8", "op_sel:[1,0,0]", source_at=1),
                conversion("gfx950", "v_cvt_scalef32_pk_fp4_f16", "op_sel:[0,0,0,1]", result_at=2),
                conversion("gfx950", "v_cvt_scalef32_pk_fp8_f32", "op_sel:[0,0,0,1]", result_at=1),
                with_lanes(conversion("gfx950", "v_cvt_scalef32_pk32_f16_fp6"), exec_mask=0x0F0000FF00005555),
            ],
        )
        self.assert_steps(
            "gfx1250",
            32,
            [
                conversion("gfx1250", "v_cvt_f32_bf8", "byte_sel:1", source_at=1),
                conversion("gfx1250", "v_cvt_f16_fp8", "byte_sel:2", source_at=2, result_at=1),
                conversion("gfx1250", "v_cvt_pk_f32_fp8", source_at=1),
                conversion("gfx1250", "v_cvt_pk_bf8_f16", result_at=1),
                conversion("gfx1250", "v_cvt_sr_fp8_f16", "byte_sel:3", source_at=1, result_at=3),
                *(conversion("gfx1250", name, "clamp") for name in spelled("v_cvt_{f32_fp8,pk_fp8_f32,sr_fp8_f32}")),
                with_lanes(conversion("gfx1250", "v_cvt_f32_fp8", "quad_perm:[1,0,3,2]"), exchanged=1),
            ],
        )

    def test_scale_sel_takes_a_scale_from_either_half_of_the_wave(self):
        # The first lane, and the byte for each half of the wave.
        small = {1: (16, 0, 1), 2: (0, 2, 3), 4: (0, 0, 2), 7: (16, 1, 3)}
        byte = {1: (16, 0, 0), 2: (0, 2, 2), 4: (0, 1, 1), 7: (16, 3, 3), 8: (0, 0, 1)}
        steps = [
            conversion(
                "gfx1250",
                name,
                f"scale_sel:{choice}",
                scales=lambda lane, row=row: (row[0] + lane % 16, np.take(row, 1 + lane // 16)),
            )
            for name, table in (("v_cvt_scale_pk8_f32_fp4", small), ("v_cvt_scale_pk8_f16_fp8", byte))
            for choice, row in table.items()
        ]
        self.assert_steps("gfx1250", 32, steps)

    def test_perm_pk16_looks_up_sixteen_indices(self):
        steps = []
        for bits, high, low in ((4, 1, 1), (6, 1, 2), (8, 2, 2)):
            _, registers = random_registers("gfx1250", bits)
            table = items(np.hstack([registers[:, 2 : 2 + low], registers[:, :high]]), 0, 16, bits)
            after = registers.copy()
            put_all(after, RESULT, f"b{bits}", np.take_along_axis(table, items(registers, 4, 16, 4), axis=1))
            text = f"v_perm_pk16_b{bits}_u4 {span(RESULT, bits // 2)}, {span(0, high)}, {span(2, low)}, v[4:5]"
            steps.append((Step(text, registers), after))
        self.assert_steps("gfx1250", 32, steps)


class DotTest(StepTest):
    options = FAST_SUMS

    def test_every_dot_product_adds_its_products_and_clamps_when_asked(self):
        cdna = "v_dot2_{i32_i16,u32_u16,f32_f16} v_dot4_{i32_i8,u32_u8} v_dot8_{i32_i4,u32_u4}"
        rdna = "v_dot4_{i32_iu8,u32_u8} v_dot8_{i32_iu4,u32_u4}"
        table = {  # those that can clamp, and the others
            "gfx942": (cdna, "v_dot2c_{f32_f16,i32_i16} v_dot4c_i32_i8 v_dot8c_i32_i4"),
            "gfx1030": (cdna, "v_dot2c_f32_f16 v_dot4c_i32_i8"),
            "gfx950": ("v_dot2_f32_bf16", "v_dot2c_f32_bf16"),
            "gfx1100": (rdna + " v_dot2_f32_{f16,bf16}", "v_dot2acc_f32_f16 v_dot2_{f16_f16,bf16_bf16}"),
            "gfx1201": (rdna + " v_dot2_f32_{f16,bf16}", "v_dot4_f32_F8 v_dot2_{f16_f16,bf16_bf16}"),
            "gfx1250": (rdna, ""),
        }
        for target, (clamping, others) in table.items():
            steps = [dot(target, name) for name in spelled(f"{clamping} {others}")]
            self.assert_steps(target, LANES[target], steps + [dot(target, name, "clamp") for name in spelled(clamping)])

    def test_modifiers_give_signs_halves_constants_and_lanes(self):
        target = "gfx1201"
        self.assert_steps(
            target,
            32,
            [
                dot(target, "v_dot4_i32_iu8", "neg_lo:[1,0,0]", signs="iu"),
                dot(target, "v_dot8_i32_iu4", "neg_lo:[1,1,0] clamp", signs="ii"),
                dot(
                    target,
                    "v_dot2_f32_f16",
                    "neg_lo:[1,0,1] neg_hi:[0,1,1]",
                    change=lambda a, b, c: (a * [-1, 1], b * [1, -1], -c),
                ),
                dot(
                    target,
                    "v_dot2_f32_f16",
                    "op_sel:[1,0,0] op_sel_hi:[0,0,1]",
                    change=lambda a, b, c: (a[:, ::-1], b[:, :1], c),
                ),
                dot(target, "v_dot2_f32_f16", operands="v56, v0, 2.0, 1.0", change=lambda a, b, c: (a, [2, 0], 1)),
                dot(
                    target,
                    "v_dot4_f32_fp8_bf8",
                    "neg_lo:[0,0,1] neg_hi:[0,0,1]",
                    change=lambda a, b, c: (a, b, -abs(c)),
                ),
                dot(
                    target,
                    "v_dot2_f16_f16",
                    operands="v56.h, -v0, |v33|, v50.h",
                    change=lambda a, b, c: (-a, abs(b), c),
                    half=1,
                ),
                with_lanes(dot(target, "v_dot2_f32_bf16", "quad_perm:[2,3,0,1]"), exchanged=2),
                with_lanes(dot(target, "v_dot4_u32_u8"), exec_mask=0x8000F0F1),
            ],
        )

    def test_a_dot_product_may_be_either_half_of_a_dual_instruction(self):
        other = "v_dual_mov_b32 v59, v59"
        steps = []
        for name in spelled("v_dual_dot2acc_f32_{f16,bf16}"):
            steps.append(dot("gfx1100", name, f":: {other}"))
            step, after = dot("gfx1100", name, operands="v56, 2.0, v33", change=lambda a, b, c: (2, b, c))
            steps.append((Step(f"{other} :: {step.text}", step.before), after))
        self.assert_steps("gfx1100", 32, steps)

    def test_cdna_flushes_the_denormals_of_a_dot_product_and_rdna_keeps_them(self):
        for target, wanted in (("gfx942", 0.0), ("gfx1201", 2.0**-23)):
            registers = np.zeros((LANES[target], REGISTERS), np.uint32)
            registers[:, :2] = 0x00010001, 0x3C003C00
            after = registers.copy()
            after[:, 2] = encode("f32", np.array([wanted]))
            self.assert_steps(target, LANES[target], [(Step("v_dot2_f32_f16 v2, v0, v1, 0", registers), after)])
