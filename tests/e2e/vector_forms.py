"""Random forms of a vector ALU operation, with the text of each and the registers that it should leave.

A form may be one that does not exist: LLVM's assembler decides.
"""

import functools
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

from registers import span
from scalars import (
    FRACTION_BITS,
    NEAREST,
    TO_ZERO,
    Number,
    edge_bits,
    flushed,
    rounded,
    saturated,
    signed,
    value_of,
    width,
)
from vector_meanings import APPROXIMATE, MEANINGS, product

VGPRS = 12
DEFAULT_MODE, DX10_CLAMP, IEEE, FP16_OVFL = 0x3F0, 1 << 8, 1 << 9, 1 << 23
SLICES = {"DWORD": (0, 32), "WORD_0": (0, 16), "WORD_1": (16, 16), **{f"BYTE_{i}": (8 * i, 8) for i in range(4)}}

PAIRS_UP = re.compile(r"v_pack|v_pk_mov|v_cvt_pk(?!.*_u8)")  # each source gives half of the result
ACCUMULATES = re.compile(r"mac_|accum_")
CARRIES = re.compile(r"_co_|mad_[iu]64")
SATURATES = re.compile(r"add|sub|mul|mad|sad")  # the other integer operations ignore clamp
SELECTS = re.compile(r"min|max|med3")
ALWAYS_FLUSHES = re.compile(r"_(exp|log|rcp|rsq|sqrt)(_legacy|_iflag)?_f32|_ma(d|c|dak|dmk|d_legacy)_f32")
HAS_ONLY_OP_SEL = re.compile(r"mix|ashr_pk")  # LLVM has no v0.l and v0.h for these
RDNA4_FLUSHES = re.compile(r"v_(fma_dx9_zero|fma_legacy|cube..)_f32")
GFX9_KEEPS_HIGH_HALF = re.compile(r"v_((mad|fma|m..3|bitop3)_.16|(add|sub)_i16|fma_mix|ashr_pk)")

# The lane that a lane reads, which may lie outside the wave; n is the control's number.
DPP: dict[str, Callable[[int, int], int]] = {
    "quad_perm:[2,3,3,0]": lambda lane, n: lane // 4 * 4 + (2, 3, 3, 0)[lane % 4],
    "dpp8:[5,0,7,7,2,1,4,3]": lambda lane, n: lane // 8 * 8 + (5, 0, 7, 7, 2, 1, 4, 3)[lane % 8],
    "row_shl:N": lambda lane, n: lane + n if lane % 16 + n < 16 else -1,
    "row_shr:N": lambda lane, n: lane - n if lane % 16 >= n else -1,
    "row_ror:N": lambda lane, n: lane // 16 * 16 + (lane - n) % 16,
    "wave_shl:1": lambda lane, n: lane + 1,
    "wave_shr:1": lambda lane, n: lane - 1,
    "wave_rol:1": lambda lane, n: (lane + 1) % 64,
    "wave_ror:1": lambda lane, n: (lane - 1) % 64,
    "row_mirror": lambda lane, n: lane // 16 * 16 + 15 - lane % 16,
    "row_half_mirror": lambda lane, n: lane // 8 * 8 + 7 - lane % 8,
    "row_bcast:15": lambda lane, n: lane // 16 * 16 - 1,
    "row_bcast:31": lambda lane, n: 31 if lane > 31 else -1,
    "row_newbcast:N": lambda lane, n: lane // 16 * 16 + n,
    "row_share:N": lambda lane, n: lane // 16 * 16 + n,
    "row_xmask:N": lambda lane, n: lane ^ n,
}


@functools.cache
def edges(kind: str) -> list[int]:
    """Contents for the registers of an operand."""
    rng = random.Random(kind)
    return [edge_bits(rng, kind) | (edge_bits(rng, kind) << 16 if width(kind) == 16 else 0) for _ in range(2000)]


@dataclass
class State:
    vgprs: list[int]  # for each lane, all its registers as one number
    scalar: int  # s[20:21]
    mask: int  # VCC
    exec_mask: int
    mode: int


@dataclass(eq=False)
class Source:
    kind: str
    words: int
    register: int
    fixed: str = ""  # the text of a scalar or a constant
    constant: int | None = None
    shift: list[int] = field(default_factory=lambda: [0, 0])  # where its bits begin, for each part of the result
    negated: list[bool] = field(default_factory=lambda: [False, False])
    size: int = 0  # of an SDWA slice
    extends_sign: bool = False
    absolute: bool = False


class Form:
    """`odds` is the chance of each choice that is not the plain one."""

    def __init__(self, name: str, target: str, lanes: int, rng: random.Random, odds: float, dual: bool = False) -> None:
        self.name, self.meaning, self.target, self.lanes, self.rng, self.odds = (
            name,
            MEANINGS[name],
            target,
            lanes,
            rng,
            odds,
        )
        self.is_gfx9, self.is_packed = target.startswith("gfx9"), name.startswith("v_pk_")
        self.kind, self.pairs_up = self.meaning.result, bool(PAIRS_UP.match(name))
        self.parts = 2 if self.is_packed or self.pairs_up else 1
        self.is_scalar = name.startswith("v_s_")
        self.words = 0 if self.kind == "mask" else -(-width(self.kind) * self.parts // 32)
        self.modifiers: list[str] = []
        self.result_slice, self.unused = (0, 32 * self.words), "PAD"
        self.dpp: list[int] = []
        self.loose_lanes: list[int] = []  # where the manuals leave some bits of the result open
        self.omod, self.table = 1.0, rng.randrange(256) & (0x55 if dual else 0xFF)
        kinds = self.meaning.sources * (2 if self.pairs_up else 1)
        self.sources = [self.source(kind, (0, 2, 4)[i]) for i, kind in enumerate(kinds)]
        self.register = rng.choice((0, 2)) if self.maybe() and self.words < 4 else 8
        if dual:
            self.register = rng.randrange(0, 8, self.words)
            for source in self.sources:
                source.register = rng.randrange(0, 8, source.words)
        if ACCUMULATES.search(name):
            self.sources[2].register = self.register
        self.written_sources = self.sources[: 2 if ACCUMULATES.search(name) else 3]
        self.choose_operands()
        has_sdwa = self.is_gfx9 or target == "gfx1030"
        self.is_true16 = not (has_sdwa or self.is_packed or self.is_scalar or HAS_ONLY_OP_SEL.search(name))
        has_literal = any(source.fixed.startswith("0x") for source in self.sources)
        if has_sdwa and self.maybe() and self.parts == 1 and self.words < 2 and not has_literal:
            self.choose_sdwa()
        elif "pk_fmac" in name:  # its op_sel is accepted, but not encoded
            for source in self.sources:
                source.shift = [0, 16]
        elif not dual:
            self.choose_halves()
        self.clamp = self.maybe(0.7) and not dual
        self.modifiers += [f"bitop3:{self.table}"] * ("bitop" in name) + ["clamp"] * self.clamp
        if self.kind in FRACTION_BITS and self.maybe(0.5) and self.parts == 1 and not dual:
            text, self.omod = rng.choice((("mul:2", 2), ("mul:4", 4), ("div:2", 0.5)))
            self.modifiers.append(text)
        if any(source.size for source in self.sources):
            self.modifiers.sort(key=lambda text: "_sel" in text or "unused" in text)
        elif not dual and self.maybe(0.7) and not any(source.fixed for source in self.sources):
            self.choose_dpp()

    def maybe(self, factor: float = 1) -> bool:
        return self.rng.random() < self.odds * factor

    def source(self, kind: str, register: int) -> Source:
        if kind == "mixed":
            kind = self.rng.choice(("f32", "bf16" if "bf16" in self.name else "f16"))
        return Source(kind, -(-width(kind) * (2 if self.is_packed else 1) // 32), register)

    def choose_operands(self) -> None:
        rng, literal_at = self.rng, re.search(r"(ak|mk)_", self.name)
        source = self.sources[2 if literal_at[1] == "ak" else 1] if literal_at else rng.choice(self.written_sources)
        may_be_constant = self.parts == 1 and "mix" not in self.name and "class" not in self.name
        may_be_constant &= source.kind != "bf16" and (self.name, source.kind) != ("v_trig_preop_f64", "u64")
        if literal_at or may_be_constant and self.maybe(0.5):
            source.constant = edge_bits(rng, source.kind.replace("24", "32"))
            if width(source.kind) == 64 and (self.target != "gfx1250" or rng.random() < 0.5):
                source.constant &= 0xFFFFFFFF << 32 if source.kind == "f64" else 0x7FFFFFFF
            source.fixed = hex(source.constant)
        elif may_be_constant and self.maybe(0.5):
            value = rng.choice((0.5, -4.0, 1.0) if source.kind in FRACTION_BITS else (-16, -1, 1, 64))
            source.fixed, source.constant = (
                str(value),
                rounded(source.kind, value) if isinstance(value, float) else int(value),
            )
        elif self.is_scalar or self.maybe() and source.words < 4 or "idx_gen" in self.name:
            source = self.sources[1] if "idx_gen" in self.name else source
            source.fixed = "s20" if source.words == 1 else "s[20:21]"
        if self.kind in FRACTION_BITS or self.sources[0].kind in FRACTION_BITS or "cndmask" in self.name:
            for source in self.written_sources:
                if source.constant is None and not self.is_packed:
                    source.absolute, source.negated = self.maybe(0.5), [self.maybe(0.5)] * 2

    def listed(self, name: str, bits: list[bool], default: bool = False) -> None:
        if set(bits) != {default}:
            self.modifiers.append(f"{name}:[{','.join(str(int(bit)) for bit in bits)}]")

    def choose_halves(self) -> None:
        sources, wants = self.written_sources, self.maybe(2)
        for source in sources:
            is_split = width(source.kind) == 16 and not source.fixed or self.is_packed
            source.shift = [width(source.kind) * (is_split and wants and self.rng.random() < 0.5)] * 2
        is_half = self.kind != "mask" and width(self.kind) * self.parts == 16 and not self.is_scalar
        is_high = "mixhi" in self.name or is_half and wants and "mix" not in self.name and self.rng.random() < 0.5
        if is_half:
            keeps = not self.is_gfx9 or is_high or GFX9_KEEPS_HIGH_HALF.match(self.name)
            self.result_slice, self.unused = (16 * is_high, 16), "PRESERVE" if keeps else "PAD"
            if ACCUMULATES.search(self.name):
                self.sources[2].shift = [16 * is_high] * 2
        if not self.is_true16:
            of_result = [] if self.is_packed or "mix" in self.name else [is_high]
            self.listed("op_sel", [source.shift[0] > 0 for source in sources] + of_result)
        if "mix" in self.name:
            self.listed("op_sel_hi", [source.kind != "f32" for source in sources])
        if self.is_packed and not self.pairs_up:
            for source in self.sources:
                source.shift[1] = width(source.kind) * (source not in sources or not self.maybe())
                source.negated = [source in sources and source.kind in FRACTION_BITS and self.maybe() for _ in "lh"]
            self.listed("op_sel_hi", [source.shift[1] > 0 for source in sources], True)
            self.listed("neg_lo", [source.negated[0] for source in sources])
            self.listed("neg_hi", [source.negated[1] for source in sources])

    def choose_sdwa(self) -> None:
        if self.kind != "mask":
            selected, self.unused = self.rng.choice(list(SLICES)), self.rng.choice(("PAD", "SEXT", "PRESERVE"))
            self.result_slice = SLICES[selected]
            self.modifiers += [f"dst_sel:{selected}", f"dst_unused:UNUSED_{self.unused}"]
        for i, source in enumerate(self.written_sources):
            selected = "DWORD" if source.constant is not None else self.rng.choice(list(SLICES))
            source.shift[0], source.size = SLICES[selected]
            source.extends_sign = source.kind not in FRACTION_BITS and "cndmask" not in self.name and self.maybe(2)
            self.modifiers.append(f"src{i}_sel:{selected}")

    def choose_dpp(self) -> None:
        rng = self.rng
        control, n = rng.choice(list(DPP)), rng.randint(1, 15)
        self.dpp = [DPP[control](lane, n) for lane in range(self.lanes)]
        self.modifiers.append(control.replace("N", str(n)))
        self.rows, self.banks, self.reads_zero = 15, 15, True
        if "dpp8" not in control:
            self.rows, self.banks = (rng.choice((15, rng.randrange(16))) for _ in range(2))
            self.reads_zero = rng.random() < 0.5
            self.modifiers += [f"row_mask:{self.rows} bank_mask:{self.banks}"] + ["bound_ctrl:1"] * self.reads_zero
        self.reads_inactive = not self.is_gfx9 and rng.random() < 0.5
        self.modifiers += ["fi:1"] * self.reads_inactive

    def register_text(self, register: int, words: int, is_half: bool, shift: int) -> str:
        return span(register, words) + ((".h" if shift else ".l") if is_half and self.is_true16 else "")

    def text(self, prefix: str = "v_") -> str:
        vcc = "vcc" if self.lanes == 64 else "vcc_lo"
        if self.kind == "mask":
            operands = [vcc] * (self.is_gfx9 or "cmpx" not in self.name)
        else:
            is_half = self.result_slice[1] == 16
            operands = [
                "s20"
                if self.is_scalar
                else self.register_text(self.register, self.words, is_half, self.result_slice[0])
            ]
        operands += [vcc] * bool(CARRIES.search(self.name))
        for source in self.written_sources:
            text = source.fixed or self.register_text(
                source.register, source.words, width(source.kind) == 16, source.shift[0]
            )
            text = f"sext({text})" if source.extends_sign else f"|{text}|" if source.absolute else text
            operands.append("-" * (source.negated[0] and not self.is_packed) + text)
        operands += [vcc] * ("flag" in self.meaning.context)
        return " ".join([prefix + self.name[2:], ", ".join(operands), *self.modifiers])

    def fill(self, state: State) -> None:
        """Gives the sources values of their kinds, now and then equal ones."""
        for source in self.sources:
            kind = source.kind.replace("24", "32")
            kind = "f" + kind[1:] if source is self.sources[0] and re.search("class|preop", self.name) else kind
            pool, at, ones = edges(kind), 32 * source.register, (1 << 32 * source.words) - 1
            values = self.rng.choices(pool, k=self.lanes)
            if width(kind) == 32 and source.words == 2:
                values = [low | high << 32 for low, high in zip(values, reversed(values), strict=True)]
            if source is not self.sources[0] and source.kind == self.sources[0].kind:
                values[3::8] = [row >> 32 * self.sources[0].register & ones for row in state.vgprs[3::8]]
            state.vgprs = [row & ~(ones << at) | value << at for row, value in zip(state.vgprs, values, strict=True)]
            if source.fixed:
                state.scalar = 1 << self.rng.randrange(6) if "idx_gen" in self.name else values[0] % 2**64

    def keeps_denormals(self, kind: str, mode: int, on_output: bool) -> bool:
        if ALWAYS_FLUSHES.search(self.name) or self.target == "gfx1201" and RDNA4_FLUSHES.match(self.name):
            return False
        return kind == "bf16" or bool(mode >> (4 if kind == "f32" else 6) + on_output & 1)

    def read(self, source: Source, part: int, row: int, state: State) -> float:
        bits = row >> 32 * source.register
        if source.fixed:
            bits = state.scalar if source.constant is None else source.constant
            if self.target == "gfx1250" and self.is_packed and source.words == 2 and not self.pairs_up:
                bits = bits % 2**32 * (2**32 + 1)
        bits >>= source.shift[part]
        if source.size:
            bits = signed(bits, source.size) if source.extends_sign else bits % (1 << source.size)
        sign = 1 << width(source.kind) - 1
        bits = bits % (sign if source.absolute else 2 * sign) ^ sign * source.negated[part]
        if source.kind in FRACTION_BITS and not self.keeps_denormals(source.kind, state.mode, False):
            bits = flushed(source.kind, bits)
        return value_of(source.kind, bits)

    def rounding(self, mode: int) -> int:
        if re.search("rtz|preop", self.name):
            return TO_ZERO
        is_fixed = self.kind == "bf16" or self.pairs_up or APPROXIMATE.search(self.name)
        return NEAREST if is_fixed else mode >> (0 if self.kind == "f32" else 2) & 3

    def finish_float(self, value: Number, mode: int, rounding: int) -> int:
        kind, is_gfx12 = self.kind, self.target.startswith("gfx12")
        keeps_denormals = self.keeps_denormals(kind, mode, True)
        is_nan = value != value
        has_omod = self.omod != 1 and (is_gfx12 or not mode & IEEE and not mode >> (5 if kind == "f32" else 7) & 1)
        if has_omod and width(kind) > 16:  # an f16 result is scaled before it is rounded
            value = value_of(kind, rounded(kind, value, rounding))
        if has_omod and ALWAYS_FLUSHES.search(self.name):
            value = value_of(kind, flushed(kind, rounded(kind, value)))
        if has_omod:
            value = product(value, self.omod) if isinstance(value, float) else value * Fraction(self.omod)
        if self.clamp and (not is_nan or is_gfx12 or mode & DX10_CLAMP):
            value = min(value, 1) if value > 0 else 0
        bits = rounded(kind, value, rounding)
        if mode & FP16_OVFL and width(kind) == 16 and abs(value) != math.inf:
            bits -= math.isinf(value_of(kind, bits))
        if has_omod or not keeps_denormals and not SELECTS.search(self.name):
            bits = flushed(kind, bits)
        return 0 if has_omod and value_of(kind, bits) == 0 else bits

    def run(self, before: State, after: State) -> None:
        """Reads `before` and writes `after`."""
        rounding, mask = self.rounding(before.mode), 0
        context = {"rounding": rounding, "clamp": self.clamp, "table": self.table}
        context |= {"is_old": self.target.startswith(("gfx9", "gfx10")), "f32_rounding": before.mode & 3}
        for lane in range(self.lanes):
            rows = [before.vgprs[lane]] * 3
            if not before.exec_mask >> lane & 1 and not self.is_scalar or self.is_scalar and lane:
                continue
            if self.dpp:
                other = self.dpp[lane]
                is_fed = 0 <= other < self.lanes and (self.reads_inactive or before.exec_mask >> other & 1)
                if not self.rows >> lane // 16 & self.banks >> lane // 4 % 4 & 1 or not is_fed and not self.reads_zero:
                    continue
                rows[0] = before.vgprs[other] if is_fed else 0
            context.update(lane=lane, flag=before.mask >> lane & 1)
            result = 0
            for part in range(self.parts):
                chosen = [part] if self.pairs_up else range(len(self.sources))
                values = [self.read(self.sources[i], part, rows[i], before) for i in chosen]
                value = self.meaning.expression(*values, *(context[name] for name in self.meaning.context))
                if self.kind == "mask":
                    mask |= value << lane
                elif self.kind in FRACTION_BITS:
                    bits = self.finish_float(value, before.mode, rounding)
                    result |= bits << width(self.kind) * part
                    if math.isnan(value_of(self.kind, bits)) or APPROXIMATE.search(self.name):
                        self.loose_lanes.append(lane)
                else:
                    mask |= (value >> width(self.kind) & 1) << lane
                    value = saturated(value, self.kind) if self.clamp and SATURATES.search(self.name) else value
                    result |= value % (1 << width(self.kind)) << width(self.kind) * part
            self.write(result, lane, after)
        if CARRIES.search(self.name) or self.kind == "mask" and (self.is_gfx9 or "cmpx" not in self.name):
            after.mask = mask
        if "cmpx" in self.name:
            after.exec_mask = mask

    def write(self, result: int, lane: int, after: State) -> None:
        if self.is_scalar:
            after.scalar = after.scalar >> 32 << 32 | result
        elif self.words:
            (shift, size), at, ones = self.result_slice, 32 * self.register, (1 << 32 * self.words) - 1
            result = (signed(result, size) if self.unused == "SEXT" else result % (1 << size)) << shift & ones
            replaced = (1 << size) - 1 << shift if self.unused == "PRESERVE" else ones
            after.vgprs[lane] = after.vgprs[lane] & ~(replaced << at) | result << at
