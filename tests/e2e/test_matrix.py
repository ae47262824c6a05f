"""Every matrix instruction against NumPy's product, with the matrices placed as the manuals' tables say.

The values are such that every sum is exact, so the order of summation cannot matter and bits can be compared.
"""

import itertools
import re
import zlib
from dataclasses import dataclass, field

import numpy as np
from registers import (
    FAST_SUMS,
    FLOATS,
    FP16_OVFL,
    REGISTERS,
    Step,
    StepTest,
    bits_of,
    encode,
    format_on,
    put,
    span,
    spelled,
    values_of,
)

A, B, INDEX, SCALE_A, SCALE_B, C, D = 0, 16, 92, 92, 94, 32, 32  # first registers
FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")


CDNA = """v_mfma_f32_{32x32x1_2b,16x16x1_4b,4x4x1_16b,32x32x2,16x16x4}_f32 v_mfma_f64_{16x16x4,4x4x4_4b}_f64
    v_mfma_f32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x8,16x16x16}_{f16,bf16} v_mfma_f32_{32x32x16,16x16x32}_F8
    v_mfma_i32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x16,16x16x32}_i8 v_smfmac_f32_{32x32x16,16x16x32}_{f16,bf16}
    v_smfmac_f32_{32x32x32,16x16x64}_F8 v_smfmac_i32_{32x32x32,16x16x64}_i8"""
RDNA3 = "v_wmma_{f32,f16}_16x16x16_f16 v_wmma_{f32,bf16}_16x16x16_bf16 v_wmma_i32_16x16x16_iu{8,4}"
RDNA4 = f"""{RDNA3} v_wmma_f32_16x16x16_F8 v_wmma_i32_16x16x32_iu4 v_swmmac_i32_16x16x{{32_iu8,32_iu4,64_iu4}}
    v_swmmac_{{f32,f16}}_16x16x32_f16 v_swmmac_{{f32,bf16}}_16x16x32_bf16 v_swmmac_f32_16x16x32_F8"""
MNEMONICS = {
    "gfx90a": """v_mfma_f32_{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32 v_mfma_f64_{16x16x4,4x4x4}f64
    v_mfma_f32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16_1k}
    v_mfma_i32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}i8
    v_mfma_f32_{32x32x2,16x16x2,4x4x2,32x32x4,16x16x8}bf16""",
    "gfx942": CDNA + " v_mfma_f32_{32x32x4,16x16x8}_xf32",
    "gfx950": CDNA
    + """ v_mfma_f32_{32x32x16,16x16x32}_{f16,bf16} v_mfma_i32_{32x32x32,16x16x64}_i8
    v_mfma{,_scale}_f32_{32x32x64,16x16x128}_f8f6f4 v_smfmac_f32_{32x32x32,16x16x64}_{f16,bf16}
    v_smfmac_f32_{32x32x64,16x16x128}_F8 v_smfmac_i32_{32x32x64,16x16x128}_i8""",
    "gfx1100": RDNA3,
    "gfx1201": RDNA4,
    "gfx1250": """v_wmma_f32_16x16x4_f32 v_wmma_{f32,f16}_16x16x32_f16 v_wmma_{f32,bf16,bf16f32}_16x16x32_bf16
    v_wmma_{f32,f16}_16x16x{64,128}_F8 v_wmma{,_scale,_scale16}_f32_{16x16x128_f8f6f4,32x16x128_f4}
    v_wmma_i32_16x16x64_iu8 v_swmmac_i32_16x16x128_iu8 v_swmmac_{f32,f16}_16x16x64_f16
    v_swmmac_{f32,bf16,bf16f32}_16x16x64_bf16 v_swmmac_{f32,f16}_16x16x128_F8""",
}


def bit(value, number):
    return value >> number & 1


@dataclass
class Case:
    target: str
    lanes: int
    mnemonic: str
    modifiers: dict = field(default_factory=dict)
    constant: float | None = None  # for C
    d: int = D
    mode: int = 0xF0
    values: tuple | None = None  # of every element of A, B and C, and the result that they must give
    agprs: bool = False

    def __post_init__(self):
        pattern = r"v_(\w+?)(_scale(?:16)?)?_([a-z]+\d+(?:f32)?)_(\d+)x(\d+)x(\d+)(?:_(\d+)b)?_?(\w+?)(?:_1k)?"
        kind, scale, result, m, n, k, blocks, inputs = re.fullmatch(pattern, self.mnemonic).groups()
        self.m, self.n, self.k, self.blocks = int(m), int(n), int(k), int(blocks or 1)
        if self.target == "gfx90a":  # CDNA2 table 25: a lane holds so many values of A
            held = {"f16": 4, "i8": 4, "bf16": 4 if self.mnemonic.endswith("1k") else 2}.get(inputs, 1)
            self.blocks = 64 * held // (self.m * self.k)
        self.sparse, self.scale_depth = kind[0] == "s", {None: 0, "_scale": 32, "_scale16": 16}[scale]
        self.c_type, self.d_type = ("f32", "bf16") if result == "bf16f32" else (result, result)
        names = inputs.split("_")
        self.types = [self.input_type(names[0], 0), self.input_type(names[-1], 1)]
        self.random = np.random.default_rng(zlib.crc32(repr((self.mnemonic, self.modifiers)).encode()))

    def flag(self, name, index):
        return self.modifiers.get(name, [0, 0, 0])[index]

    def input_type(self, name, side):
        if name == "f8f6f4":
            return FORMATS[sum(self.modifiers.get(key[side], 0) for key in (("cbsz", "blgp"), self.named("fmt")))]
        if name.startswith("iu"):
            return "ui"[self.flag("neg_lo", side)] + name[2:]
        return format_on(self.target, "fp4" if name == "f4" else name)

    @staticmethod
    def named(what):
        return f"matrix_a_{what}", f"matrix_b_{what}"

    def input_place(self, block, x, k, side, bits):
        """The lane and item of A[block, x, k] or B[block, k, x]. For a sparse A, k counts the stored elements."""
        depth = self.k // 2 if self.sparse and side == 0 else self.k
        dense_side = self.sparse and side == 1
        if self.target.startswith("gfx9"):
            per_lane = depth // (64 // (self.m * self.blocks))
            if per_lane * bits == 256:  # the upper half of k is in the upper four registers
                lane = x + self.m * (k % (depth // 2) // (per_lane // 2))
                return lane, k % (per_lane // 2) + k // (depth // 2) * (per_lane // 2)
            return x + self.m * (block + self.blocks * (k // per_lane)), k % per_lane
        if self.target == "gfx1100":
            return x + 16 * np.arange(self.lanes // 16).reshape(-1, 1, 1, 1), k
        if self.target == "gfx1250":
            lane_bit = {32: 1, 16: 3, 8: 4, 6: 5, 4: 5}[bits] + dense_side
            item = k % (1 << lane_bit) + (k >> lane_bit + 1 << lane_bit)
            return x % 16 + 16 * bit(k, lane_bit), item + x // 16 * 64
        # RDNA4: the bits of k that are bits 4 and 5 of the lane. The others, in order, are the item.
        lane_bits = {(16, 16): (2, 3), (16, 32): (3, 4), (8, 16): (3, 2), (8, 32): (4, 3)}
        lane_bits |= {(4, 16): (3,), (4, 32): (4, 3), (4, 64): (5, 4)}
        chosen = lane_bits[bits, depth][: self.lanes // 32]
        others = [number for number in range(6) if number not in chosen]
        lane = x + sum(bit(k, number) << 4 + at for at, number in enumerate(chosen))
        return lane, sum(bit(k, number) << at for at, number in enumerate(others))

    def result_place(self, block, i, j, bits):
        if self.mnemonic.startswith("v_mfma_f64_4x4x4"):
            return j + 4 * block + 16 * i, 0 * i
        if self.target.startswith("gfx9"):
            height = 1 if bits == 64 else 4
            blocks_in = -(-64 // (self.n * self.m // height))
            rows_in = 64 // blocks_in // self.n
            groups = self.m // (height * rows_in)
            item = i % height + height * (i // (height * rows_in) + groups * (block // blocks_in))
            return j + self.n * (i // height % rows_in + rows_in * (block % blocks_in)), item
        if self.target == "gfx1100":
            item = i // (self.lanes // 16)
            return (16 * i + j) % self.lanes, item if bits == 32 else 2 * item + self.flag("op_sel", 2)
        if self.lanes == 64:
            return j + 16 * bit(i, 3) + 32 * bit(i, 2), i % 4
        return j + 16 * bit(i, 3), i % 8 + 8 * bit(i, 4)

    def draw(self, name, shape):
        if name[0] in "iu":
            return self.random.choice(values_of(name), shape)
        return self.random.choice([-4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4], shape)

    def draw_c(self, shape):
        return self.random.integers(-32, 32, shape).astype(float)

    def product(self, a, b, c):
        return np.einsum("bik,bjk->bij", a, b) + c

    def place_input(self, registers, side):
        """Returns the operand, and the matrix as [block, x, k] that the modifiers make of it."""
        name, first = self.types[side], (A, B)[side]
        shape = (self.blocks, (self.m, self.n)[side], self.k // 2 if self.sparse and side == 0 else self.k)
        values = np.full(shape, float(self.values[side])) if self.values else self.draw(name, shape)
        lane, item = self.input_place(*np.indices(shape), side, bits_of(name))
        put(registers, first, lane, item, bits_of(name), self.codes(name, values))
        if bits_of(name) == 16:
            values = values * np.where(np.where(item % 2, self.flag("neg_hi", side), self.flag("neg_lo", side)), -1, 1)
        if side == 1 and "blgp" in self.modifiers and "f8f6f4" not in self.mnemonic:
            held = np.zeros((64, item.max() + 1))
            held[lane, item] = values
            moved = [lane, lane % 32, lane % 32 + 32, (lane + 16) % 64, *(lane % 16 + 16 * n for n in range(4))]
            values = held[moved[self.modifiers["blgp"]], item]
        if side == 0 and self.blocks > 1:
            size = 1 << self.modifiers.get("cbsz", 0)
            values = values[np.arange(self.blocks) // size * size + self.modifiers.get("abid", 0)]
        if side == 0 and self.sparse:
            values = self.spread(registers, values, lane, item)
        return span(first, (item.max() + 1) * bits_of(name) // 32), values * (-1 if self.flag("neg", side) else 1)

    @staticmethod
    def codes(name, values):
        if name in FLOATS and np.isinf(values).all():
            return np.full(values.shape, np.flatnonzero(values_of(name) == values.flat[0])[0])
        return encode(name, values)

    def spread(self, registers, stored, lane, item):
        """Draws the sparse indices, places them, and returns the whole of A."""
        pairs = np.array(list(itertools.combinations(range(4), 2)))
        indices = pairs[self.random.integers(len(pairs), size=(1, self.m, self.k // 4))].reshape(stored.shape)
        _, row, k = np.indices(stored.shape)
        if self.target == "gfx1250":
            lane, item = row + 16 * (k // (self.k // 4)), k % (self.k // 4)
        chosen = self.modifiers.get("index_key", 0 if self.modifiers.get("cbsz") else self.modifiers.get("abid", 0))
        put(registers, INDEX, lane, item + chosen * (item.max() + 1), 2, indices)
        whole = np.zeros((1, self.m, self.k))
        whole[0, row, k // 2 * 4 + indices] = stored
        return whole

    def place_scales(self, registers, side):
        """Returns the scale of each [x, k]."""
        shape = ((self.m, self.n)[side], self.k // self.scale_depth)
        x, block = np.indices(shape)
        name = ("e8m0", "e5m3", "fp8")[self.modifiers.get(self.named("scale_fmt")[side], 0)]
        if name == "e8m0":  # with the default formats, the two sides cancel from far apart
            far = 0 if any("scale_fmt" in key for key in self.modifiers) else (126, -126)[side]
            codes = 127 + far + self.random.integers(-1, 2, shape)
        else:
            codes = encode(name, self.random.choice([0.5, 1, 1.5, 2], shape))
        if self.target == "gfx950":
            lane, item = x + self.m * block, self.flag("op_sel", side) + 2 * self.flag("op_sel_hi", side)
        else:
            lane, item = x + 16 * self.modifiers.get(self.named("scale")[side], 0), block
        put(registers, (SCALE_A, SCALE_B)[side], lane, item, 8, codes)
        return np.repeat(values_of(name)[codes], self.scale_depth, axis=1)

    def build(self):
        """The step, and the registers that it must leave."""
        registers = self.random.integers(1 << 32, size=(self.lanes, REGISTERS), dtype=np.uint32)
        (a_text, a), (b_text, b) = self.place_input(registers, 0), self.place_input(registers, 1)
        shape = (self.blocks, self.m, self.n)
        c = self.draw_c(shape)
        c = np.full(shape, float(self.values[2] if self.values else self.constant)) if self.fixed_c else c
        c_lane, c_item = self.result_place(*np.indices(shape), bits_of(self.c_type))
        put(registers, C, c_lane, c_item, bits_of(self.c_type), self.codes(self.c_type, c))
        c_count = -(-(c_item.max() + 1) * bits_of(self.c_type) // 32)
        extra = []
        if self.scale_depth:
            a, b = a * self.place_scales(registers, 0), b * self.place_scales(registers, 1)
            extra = [span(first, 32 // self.scale_depth) for first in (SCALE_A, SCALE_B)]
        c = np.abs(c) if self.flag("neg_hi", 2) else c
        c = -c if self.flag("neg_lo", 2) or self.flag("neg", 2) else c
        d = np.full(shape, float(self.values[3])) if self.values else self.product(a, b, c)

        after = registers.copy()
        lane, item = self.result_place(*np.indices(shape), bits_of(self.d_type))
        put(after, self.d, lane, item, bits_of(self.d_type), self.codes(self.d_type, d))
        d_count = c_count if self.sparse else -(-(item.max() + 1) * bits_of(self.d_type) // 32)
        third = span(C, c_count) if self.constant is None else str(self.constant)
        if self.sparse:
            third = span(INDEX, 2 if (self.target, self.k) == ("gfx1250", 128) else 1)
        operands = ", ".join([span(self.d, d_count), a_text, b_text, third, *extra])
        modifiers = [name if value is True else f"{name}:{value}" for name, value in self.modifiers.items()]
        text = " ".join([self.mnemonic, operands.replace("v[", "a[") if self.agprs else operands, *modifiers])
        return Step(text, registers, self.mode), after

    @property
    def fixed_c(self):
        return self.values or self.constant is not None


class MatrixTest(StepTest):
    options = FAST_SUMS

    def check(self, *cases):
        for (target, lanes), group in itertools.groupby(cases, lambda case: (case.target, case.lanes)):
            self.assert_steps(target, lanes, [case.build() for case in group])

    def test_every_mnemonic_multiplies_its_matrices(self):
        widths = {"gfx1100": (32, 64), "gfx1201": (32, 64), "gfx1250": (32,)}
        for target, patterns in MNEMONICS.items():
            self.check(
                *(Case(target, lanes, name) for lanes in widths.get(target, (64,)) for name in spelled(patterns))
            )

    def test_mfma_modifiers_broadcast_negate_and_choose_indices(self):
        chosen = [("v_mfma_f32_32x32x1_2b_f32", {"cbsz": 1, "abid": 1}), ("v_mfma_f32_16x16x4_4b_f16", {"cbsz": 1})]
        chosen += [("v_mfma_i32_4x4x4_16b_i8", {"cbsz": size, "abid": size - 1}) for size in range(1, 5)]
        chosen += [(name, {"blgp": n}) for n in range(8) for name in spelled("v_mfma_f32_{32x32x8,4x4x4_16b}_f16")]
        chosen += [("v_mfma_f64_16x16x4_f64", {"neg": signs}) for signs in ([1, 0, 0], [0, 1, 0], [0, 0, 1])]
        chosen += [("v_smfmac_f32_16x16x32_f16", {"abid": 3}), ("v_smfmac_f32_32x32x16_bf16", {"cbsz": 1, "abid": 2})]
        chosen += [("v_smfmac_i32_32x32x32_i8", {"abid": 1}), ("v_smfmac_f32_16x16x64_f16", {"abid": 1})]
        self.check(*(Case("gfx950", 64, name, modifiers) for name, modifiers in chosen))

    def test_every_pair_of_formats_agrees_on_k_and_on_its_scales(self):
        pairs = list(itertools.product(range(5), repeat=2))
        names = itertools.cycle(spelled("v_mfma_scale_f32_{32x32x64,16x16x128}_f8f6f4"))
        bytes_ = [{"op_sel": [a % 2, b % 2, 0], "op_sel_hi": [a // 2 % 2, b // 2 % 2, 0]} for a, b in pairs]
        modifiers = [{**chosen, "cbsz": a, "blgp": b} for chosen, (a, b) in zip(bytes_, pairs, strict=True)]
        self.check(*(Case("gfx950", 64, next(names), chosen) for chosen in modifiers))

        modifiers = [
            {"matrix_a_fmt": a, "matrix_b_fmt": b, "matrix_a_scale": a % 2, "matrix_b_scale": b % 2} for a, b in pairs
        ]
        modifiers += [
            {"matrix_a_fmt": 4, "matrix_b_fmt": 4, "matrix_a_scale_fmt": n, "matrix_b_scale_fmt": n} for n in (1, 2)
        ]
        names = itertools.cycle(spelled("v_wmma_scale{,16}_f32_16x16x128_f8f6f4"))
        self.check(*(Case("gfx1250", 32, next(names), chosen) for chosen in modifiers))

    def test_wmma_modifiers_give_signs_halves_and_indices(self):
        both = [("v_wmma_f32_16x16x16_f16", {"neg_lo": [1, 0, 1], "neg_hi": [0, 1, 1]})]
        both += [("v_wmma_bf16_16x16x16_bf16", {"neg_lo": [0, 1, 1], "neg_hi": [0, 1, 0]})]
        both += [("v_wmma_i32_16x16x16_iu8", {"neg_lo": [1, 0, 0]}), ("v_wmma_i32_16x16x16_iu4", {"neg_lo": [0, 1, 0]})]
        for lanes in (32, 64):
            own = {
                "gfx1100": [("v_wmma_f16_16x16x16_f16", {"op_sel": [0, 0, 1]})],
                "gfx1201": [
                    ("v_swmmac_f32_16x16x32_f16", {"index_key": lanes // 16 - 1, "neg_lo": [1, 0, 0]}),
                    ("v_swmmac_i32_16x16x32_iu8", {"index_key": 1, "neg_lo": [1, 1, 0]}),
                    ("v_swmmac_i32_16x16x32_iu4", {"index_key": 1}),
                ],
            }
            self.check(*(Case(target, lanes, *chosen) for target in own for chosen in both + own[target]))

    def test_c_may_be_a_constant_an_agpr_or_apart_from_d(self):
        self.check(
            *(Case("gfx942", 64, name, constant=-2.0) for name in spelled("v_mfma_{f32_16x16x4_f32,f64_16x16x4_f64}")),
            Case("gfx942", 64, "v_mfma_i32_16x16x32_i8", constant=-7),
            Case("gfx942", 64, "v_mfma_f32_32x32x8_f16", agprs=True),
            *(Case("gfx942", 64, "v_mfma_f32_16x16x16_f16", d=first) for first in (A, B, C + 2, C + 4)),
            *(
                Case("gfx1201", 32, name, constant=0.5)
                for name in spelled("v_wmma_{f16_16x16x16_f,bf16_16x16x16_bf}16")
            ),
        )

    def test_overflow_wraps_saturates_or_is_infinite_as_the_mode_says(self):
        most, largest, huge, saturating = 2**31 - 1, float(np.finfo(np.float32).max), 2.0**100, 0xF0 | FP16_OVFL
        self.check(
            Case("gfx942", 64, "v_mfma_i32_16x16x32_i8", values=(1, 1, most, most + 32)),
            Case("gfx942", 64, "v_mfma_i32_16x16x32_i8", values=(-1, 1, -most, -most - 1), mode=saturating),
            Case("gfx942", 64, "v_mfma_f32_16x16x16_bf16", values=(huge, huge, 0, np.inf)),
            Case("gfx942", 64, "v_mfma_f32_16x16x16_bf16", values=(huge, -huge, 0, -largest), mode=saturating),
            Case("gfx942", 64, "v_mfma_f32_16x16x16_bf16", values=(np.inf, 1, 0, np.inf), mode=saturating),
            Case("gfx942", 64, "v_mfma_f32_16x16x16_f16", values=(np.inf, 0, 0, np.nan)),
            Case("gfx1100", 32, "v_wmma_i32_16x16x16_iu8", {"clamp": True}, values=(255, 255, most, most)),
            Case("gfx1250", 32, "v_wmma_f16_16x16x32_f16", values=(256, 256, 0, np.inf)),
            Case("gfx1250", 32, "v_wmma_f16_16x16x32_f16", values=(256, 256, 0, 65504), mode=saturating),
        )

    def test_only_f32_inputs_lose_denormals_and_xf32_loses_its_low_bits(self):
        self.check(
            Case("gfx942", 64, "v_mfma_f32_16x16x4_f32", values=(2.0**-130, 2.0**30, 0, 2.0**-98)),
            Case("gfx942", 64, "v_mfma_f32_16x16x4_f32", values=(2.0**-130, 2.0**30, 2.0**-140, 2.0**-140), mode=0),
            Case("gfx90a", 64, "v_mfma_f32_16x16x16f16", values=(2.0**-24, 1, 0, 0)),
            Case("gfx942", 64, "v_mfma_f32_16x16x16_f16", values=(2.0**-24, 1, 0, 2.0**-20), mode=0),
            Case("gfx942", 64, "v_mfma_f32_16x16x32_fp8_bf8", values=(2.0**-10, 2.0**-17, 0, 2.0**-22), mode=0),
            Case("gfx942", 64, "v_mfma_f32_16x16x8_xf32", values=(1 + 2.0**-10 + 2.0**-11, 1, 0, 8 + 2.0**-7)),
        )
