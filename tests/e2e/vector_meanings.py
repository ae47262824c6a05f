"""What each vector ALU operation gives in one lane, after the manuals' pseudocode, in unbounded arithmetic.

An expression takes the sources as a, b and c. It may also ask for `flag` (its bit of a mask), `lane`, `table`, `clamp`,
`rounding`, `f32_rounding` and `is_old`. The types come from the spelling where a row gives none: the first for the
result, the last for the sources. The caller rounds, wraps or saturates the result.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from registers import spelled
from scalars import DOWN, Number, fields, flushed, rounded, saturated, signed, value_of, width

INF, NAN, F32_MAX = math.inf, math.nan, value_of("f32", 0x7F7FFFFF)


@dataclass
class Meaning:
    result: str  # a kind, or "mask"
    sources: list[str]  # kinds, or "mixed"
    expression: Callable[..., Any]
    context: list[str]  # the other names that the expression takes


MEANINGS: dict[str, Meaning] = {}


def row(patterns: str, expression: Callable[..., Any], kinds: str = "") -> None:
    names = expression.__code__.co_varnames[: expression.__code__.co_argcount - len(expression.__defaults__ or ())]
    count = sum(len(name) == 1 for name in names)
    for name in spelled(patterns):
        found = kinds.split() or [re.sub(r"b(?=\d)", "u", kind) for kind in re.findall(r"_([uifb]f?\d\d)(?=_|$)", name)]
        sources = found[1:] if kinds else [found[-1]] * count
        MEANINGS["v_" + name] = Meaning("mask" if "cmp" in name else found[0], sources, expression, list(names[count:]))


def parts(value: int, bits: int, count: int = 4) -> Iterator[int]:
    return (value >> bits * i & (1 << bits) - 1 for i in range(count))


def joined(bits: int, values: Iterator[int]) -> int:
    return sum(value % (1 << bits) << bits * i for i, value in enumerate(values))


def permuted_byte(data: int, selector: int) -> int:
    if selector >= 12:
        return 255 * (selector > 12)
    return data >> 8 * selector if selector < 8 else -(data >> 16 * (selector - 8) + 15 & 1)


def differences(a: int, b: int, bits: int, masked: bool = False) -> int:
    return sum(abs(x - y) for x, y in zip(parts(a % 2**32, bits), parts(b, bits), strict=True) if y or not masked)


def sliding(a: int, b: int, c: int, bits: int, masked: bool, clamp: bool) -> int:
    sums = (differences(a >> 8 * i, b, 8, masked) + old for i, old in enumerate(parts(c, bits)))
    return joined(bits, (saturated(value, f"u{bits}") if clamp else value for value in sums))


def by_table(a: int, b: int, c: int, table: int) -> int:
    terms = ((a if i & 4 else ~a) & (b if i & 2 else ~b) & (c if i & 1 else ~c) for i in range(8) if table >> i & 1)
    return sum(terms)


def relu(value: int, clamp: bool) -> int:
    return max(value, 0) if clamp else value


row("mov_b{16,32,64} pk_mov_b32 cvt_{i32_i16,u32_u16} cvt_pk_{i16_i32,u16_u32}", lambda a: a)
row("pack_b32_f16", lambda a: a, "f16 f16")  # as measured, it flushes
row("cvt_pk_i16_i32", lambda a: saturated(a, "i16"))
row("cvt_pk_u16_u32", lambda a: saturated(a, "u16"))
row("cndmask_b{16,32}", lambda a, b, flag: b if flag else a)
row("not_b{16,32}", lambda a: ~a)
row("and_b{16,32}", lambda a, b: a & b)
row("or_b{16,32}", lambda a, b: a | b)
row("xor_b{16,32}", lambda a, b: a ^ b)
row("xnor_b32", lambda a, b: ~(a ^ b))
row("or3_b32", lambda a, b, c: a | b | c)
row("xor3_b32", lambda a, b, c: a ^ b ^ c)
row("and_or_b32", lambda a, b, c: a & b | c)
row("bfi_b32", lambda a, b, c: a & b | ~a & c)
row("bitop3_b{16,32}", by_table)
row("bitop2_b32", lambda a, b, table: by_table(a, b, 0, table))
for bits in (16, 32, 64):
    shift = "u16" if bits == 16 else "u32"
    packed = "{,pk_}" if bits == 16 else ""
    row(f"{packed}lshlrev_b{bits}", lambda a, b, n=bits: b << a % n, f"u{bits} {shift} u{bits}")
    row(f"{packed}lshrrev_b{bits}", lambda a, b, n=bits: b >> a % n, f"u{bits} {shift} u{bits}")
    row(f"{packed}ashrrev_i{bits}", lambda a, b, n=bits: b >> a % n, f"i{bits} {shift} i{bits}")
row("lshl_or_b32", lambda a, b, c: a << b % 32 | c)
row("lshl_add_u32", lambda a, b, c: (a << b % 32) + c)
row("lshl_add_u64", lambda a, b, c: (a << (b % 8 if b % 8 <= 4 else 0)) + c, "u64 u64 u32 u64")
row("add_lshl_u32", lambda a, b, c: a + b << c % 32)
row("bfe_u32", lambda a, b, c: (a >> b % 32) % 2 ** (c % 32))
row("bfe_i32", lambda a, b, c: c % 32 and signed(a >> b % 32, c % 32))
row("bfm_b32", lambda a, b: 2 ** (a % 32) - 1 << b % 32)
row("alignbit_b32", lambda a, b, c: (a << 32 | b) >> c % 32, "u32 u32 u32 u16")
row("alignbyte_b32", lambda a, b, c: (a << 32 | b) >> c % 4 * 8, "u32 u32 u32 u16")
row("perm_b32", lambda a, b, c: joined(8, (permuted_byte(a << 32 | b, selector) for selector in parts(c, 8))))
row("bcnt_u32_b32", lambda a, b: a.bit_count() + b)
row("mbcnt_lo_u32_b32", lambda a, b, lane: (a & 2**lane - 1).bit_count() + b)
row("mbcnt_hi_u32_b32", lambda a, b, lane: (a & 2**lane - 1 >> 32).bit_count() + b)
row("bfrev_b32", lambda a: int(f"{a:032b}"[::-1], 2))
row("clz_i32_u32 ffbh_u32", lambda a: f"{a:032b}".find("1"))
row("cls_i32 ffbh_i32", lambda a: f"{max(a, ~a):032b}".find("1"))
row("ctz_i32_b32 ffbl_b32", lambda a: f"{a:032b}"[::-1].find("1"))
row("prng_b32", lambda a: a << 1 ^ 197 * (a >> 31))
row("permlane_idx_gen_b32", lambda a, b, lane: (a % 64 & b - 1) + (lane & ~(b - 1)) << 2)

row("add_{,nc_}{i,u}{16,32} add_nc_u64 add_co_u32 pk_add_{i,u}16", lambda a, b: a + b)
row("sub_{,nc_}{i,u}{16,32} sub_nc_u64 sub_co_u32 pk_sub_{i,u}16", lambda a, b: a - b)
row("subrev_{u16,u32,nc_u32,co_u32}", lambda a, b: b - a)
row("{add_co_ci,addc_co}_u32", lambda a, b, flag: a + b + flag)
row("{sub_co_ci,subb_co}_u32", lambda a, b, flag: a - b - flag)
row("{subrev_co_ci,subbrev_co}_u32", lambda a, b, flag: b - a - flag)
row("add3_u32", lambda a, b, c: a + b + c)
row("xad_u32", lambda a, b, c: (a ^ b) + c)
row("mul_lo_u{16,32} pk_mul_lo_u16 mul_u64", lambda a, b: a * b)
row("mul_hi_{i,u}32", lambda a, b: a * b >> 32)
row("mul_i32_i24 mul_u32_u24", lambda a, b: a * b)
row("mul_hi_i32_i24 mul_hi_u32_u24", lambda a, b: a * b >> 32)
row("{mad,mad_legacy,pk_mad}_{i,u}16 mad_u32", lambda a, b, c: a * b + c)
for sign in "iu":
    for prefixes, wide, narrow in (("", 32, 16), ("", 32, 24), ("{,co_,nc_}", 64, 32)):
        outer, inner = f"{sign}{wide}", f"{sign}{narrow}"
        row(f"mad_{prefixes}{outer}_{inner}", lambda a, b, c: a * b + c, f"{outer} {inner} {inner} {outer}")
    for kind, prefix in ((f"{sign}32", ""), (f"{sign}16", "pk_")):
        row(f"{prefix}add_min_{kind}", lambda a, b, c, clamp, k=kind: relu(min(saturated(a + b, k), c), clamp))
        row(f"{prefix}add_max_{kind}", lambda a, b, c, clamp, k=kind: relu(max(saturated(a + b, k), c), clamp))
    row(
        f"ashr_pk_{sign}8_i32",
        lambda a, b, c, k=f"{sign}8": joined(8, (saturated(x >> c % 32, k) for x in (a, b))),
        "u16 i32 i32 i32",
    )
row("min_{i,u}{16,32,64} pk_min_{i,u}16", lambda a, b: min(a, b))
row("max_{i,u}{16,32,64} pk_max_{i,u}16", lambda a, b: max(a, b))
row("min3_{i,u}{16,32}", lambda a, b, c: min(a, b, c))
row("max3_{i,u}{16,32}", lambda a, b, c: max(a, b, c))
row("pk_min3_{i,u}16", lambda a, b, c, clamp: relu(min(a, b, c), clamp))
row("pk_max3_{i,u}16", lambda a, b, c, clamp: relu(max(a, b, c), clamp))
row("med3_{i,u}{16,32}", lambda a, b, c: sorted((a, b, c))[1])
row("minmax_{i,u}32", lambda a, b, c: max(min(a, b), c))
row("maxmin_{i,u}32", lambda a, b, c: min(max(a, b), c))
row("sat_pk_u8_i16", lambda a: joined(8, (saturated(signed(x, 16), "u8") for x in parts(a, 16, 2))), "u16 u32")
row("sat_pk4_i4_i8", lambda a: joined(4, (saturated(signed(x, 8), "i4") for x in parts(a, 8))), "u16 u32")
row("sat_pk4_u4_u8", lambda a: joined(4, (saturated(x, "u4") for x in parts(a, 8))), "u16 u32")

WORDS = "u32 u32 u32 u32"
row(
    "lerp_u8",
    lambda a, b, c: joined(8, ((a >> i & 255) + (b >> i & 255) + (c >> i & 1) >> 1 for i in range(0, 32, 8))),
    WORDS,
)
row("sad_u8", lambda a, b, c: differences(a, b, 8) + c, WORDS)
row("sad_hi_u8", lambda a, b, c: (differences(a, b, 8) << 16) + c, WORDS)
row("sad_u16", lambda a, b, c: differences(a, b, 16) + c, WORDS)
row("sad_u32", lambda a, b, c: abs(a - b) + c)
row("msad_u8", lambda a, b, c: differences(a, b, 8, True) + c, WORDS)
row("qsad_pk_u16_u8", lambda a, b, c, clamp: sliding(a, b, c, 16, False, clamp), "u64 u64 u32 u64")
row("mqsad_pk_u16_u8", lambda a, b, c, clamp: sliding(a, b, c, 16, True, clamp), "u64 u64 u32 u64")
row("mqsad_u32_u8", lambda a, b, c, clamp: sliding(a, b, c, 32, True, clamp), "u128 u64 u32 u128")


def fma(a: float, b: float, c: float, rounding: int) -> Number:
    if not (math.isfinite(a) and math.isfinite(b) and math.isfinite(c)):
        return c if math.isfinite(a) and math.isfinite(b) else a * b + c
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return exact
    return -(-a * b - c) if rounding == DOWN else a * b + c  # only the sign of the zero is left to find


def product(a: float, b: float) -> Number:
    return fma(a, b, -0.0, 0)


def mad(kind: str, a: float, b: float, c: float, rounding: int) -> Number:
    def normal(value: Number) -> float:
        return value_of(kind, flushed(kind, rounded(kind, value, rounding)))

    total = fma(normal(product(normal(a), normal(b))), 1, normal(c), rounding)
    return normal(total) if -1 < total < 1 else total


def whole(function: Callable[[float], int], a: float) -> float:
    return math.copysign(function(a), a) if math.isfinite(a) else a


def to_integer(a: float, kind: str, function: Callable[[Fraction], int] = math.trunc) -> int:
    return 0 if math.isnan(a) else saturated(function(Fraction(min(max(a, -1e20), 1e20))), kind)


def fract(a: float, kind: str, rounding: int) -> Number:
    below_one = value_of(kind, rounded(kind, 1) - 1)
    return min(fma(a, 1, -whole(math.floor, a), rounding), below_one) if math.isfinite(a) else NAN


def extreme(choose: Callable[..., float], nan_wins: bool, *values: float) -> float:
    numbers = [value for value in values if not math.isnan(value)]
    if not numbers or nan_wins and len(numbers) < len(values):
        return NAN
    return choose(numbers, key=lambda value: (value, math.copysign(1, value)))


def median(a: float, b: float, c: float) -> float:
    if math.isnan(a) or math.isnan(b) or math.isnan(c):
        return extreme(min, False, a, b, c)
    top = max(a, b, c)
    return extreme(max, False, *((b, c) if top == a else (a, c) if top == b else (a, b)))


def by_axis(a: float, b: float, c: float, x: float, y: float, z: float) -> float:
    return z if abs(c) >= abs(a) and abs(c) >= abs(b) else y if abs(b) >= abs(a) else x


def float_class(bits: int, kind: str) -> int:
    digits, _, infinity = fields(kind)
    is_negative, size = divmod(bits, 1 << width(kind) - 1)
    if size > infinity:
        return size >> digits - 1 & 1
    steps = (size > 0) + (size >> digits > 0) + (size == infinity)
    return 5 - steps if is_negative else 6 + steps


@functools.cache
def two_over_pi() -> int:
    """The first 1,201 bits, by Machin's formula."""
    one = 1 << 1300
    fifth, small = (sum((-1) ** k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(300)) for n in (5, 239))
    return (2 * one << 1201) // (16 * fifth - 4 * small)


def trig_preop(a: int, b: int) -> Fraction:
    exponent = a >> 52 & 2047
    shift = b % 32 * 53 + max(exponent - 1077, 0)
    return Fraction((two_over_pi() << shift + 53 >> 1201) % 2**53 << 128 * (exponent >= 1968), 2 ** (53 + shift))


def sine(turns: Fraction) -> float:
    turns = (turns + Fraction(1, 4)) % 1 - Fraction(1, 4)
    return math.sin(math.tau * min(turns, Fraction(1, 2) - turns))


def reciprocal(a: float) -> float:
    return 1 / a if a else math.copysign(INF, a)


def root(a: float) -> float:
    return math.sqrt(a) if a >= 0 else NAN


row("add_f{16,32,64} pk_add_{f16,bf16,f32}", lambda a, b, rounding: fma(a, 1, b, rounding))
row("sub_f{16,32}", lambda a, b, rounding: fma(a, 1, -b, rounding))
row("subrev_f{16,32}", lambda a, b, rounding: fma(b, 1, -a, rounding))
row("mul_f{16,32,64} pk_mul_{f16,bf16,f32}", product)
row("fma{,c,ak,mk}_f{16,32,64} fma_legacy_f16 pk_fma_{f16,bf16,f32} pk_fmac_f16", fma)
row("ma{d,c,dak,dmk,d_legacy}_f16", lambda a, b, c, rounding: mad("f16", a, b, c, rounding))
row("fma_mix_f32{,_bf16}", fma, "f32 mixed mixed mixed")
for kind in ("f16", "bf16"):
    row(
        f"fma_mix{{lo,hi}}_{kind}",
        lambda a, b, c, rounding: value_of("f32", rounded("f32", fma(a, b, c, rounding), rounding)),
        f"{kind} mixed mixed mixed",
    )
row("mul_{legacy,dx9_zero}_f32", lambda a, b: product(a, b) if a and b else 0)
row("ma{d,c,dak,dmk}_f32", lambda a, b, c, rounding: mad("f32", a, b, c, rounding))
row("mad_legacy_f32", lambda a, b, c, rounding: mad("f32", a if b else 0, b if a else 0, c, rounding))
row("fma{,c}_{legacy,dx9_zero}_f32", lambda a, b, c, rounding: fma(a, b, c, rounding) if a and b else c)
row("mullit_f32", lambda a, b, c: (product(a, b) if a and b else 0) if b > -F32_MAX and c > 0 else -F32_MAX)
for name, function in (("floor", math.floor), ("ceil", math.ceil), ("trunc", math.trunc), ("rndne", round)):
    row(name + "_f{16,32,64}", lambda a, f=function: whole(f, a))
for kind, power in (("f16", "i16"), ("f32", "i32"), ("f64", "i32")):
    row(f"fract_{kind}", lambda a, rounding, k=kind: fract(a, k, rounding))
    row(f"frexp_mant_{kind}", lambda a: math.frexp(a)[0])
    row(f"frexp_exp_{power}_{kind}", lambda a: math.frexp(a)[1])
    row(
        f"ldexp_{kind}",
        lambda a, b: Fraction(a) * Fraction(2) ** min(max(b, -2200), 2200) if a and math.isfinite(a) else a,
        f"{kind} {kind} {power}",
    )
    bits_kind = f"u{width(kind)}"
    row(f"cmp{{,x}}_class_{kind}", lambda a, b, k=kind: b >> float_class(a, k) & 1, f"mask {bits_kind} u{power[1:]}")
for least, most, suffix in (("min", "max", "{,_num}"), ("minimum", "maximum", "")):
    low, high = (functools.partial(extreme, choose, not suffix) for choose in (min, max))
    for name, chosen in ((least, low), (most, high)):
        row(f"{name}{suffix}_f{{16,32,64}} pk_{name}{suffix}_f16", lambda a, b, f=chosen: f(a, b))
        row(f"{name}3{suffix}_f{{16,32}}", lambda a, b, c, f=chosen: f(a, b, c))
        row(f"pk_{name}3{suffix and '_num'}_f16", lambda a, b, c, f=chosen: f(a, b, c))
    row(f"{least}{most}{suffix}_f{{16,32}}", lambda a, b, c, f=high, g=low: f(g(a, b), c))
    row(f"{most}{least}{suffix}_f{{16,32}}", lambda a, b, c, f=low, g=high: f(g(a, b), c))
row("pk_min_num_bf16", lambda a, b: extreme(min, False, a, b))
row("pk_max_num_bf16", lambda a, b: extreme(max, False, a, b))
row("med3{,_num}_f{16,32}", median)
row("cubeid_f32", lambda a, b, c: by_axis(a, b, c, int(a < 0), 2 + (b < 0), 4 + (c < 0)))
row("cubesc_f32", lambda a, b, c: by_axis(a, b, c, c if a < 0 else -c, a, -a if c < 0 else a))
row("cubetc_f32", lambda a, b, c: by_axis(a, b, c, -b, -c if b < 0 else c, -b))
row("cubema_f32", lambda a, b, c: 2 * by_axis(a, b, c, a, b, c))
row("trig_preop_f64", trig_preop, "f64 u64 u32")

row("cvt_f32_{i32,u32,f16,bf16,f64} cvt_f16_{i16,u16,f32} cvt_f64_{i32,u32,f32}", lambda a: a)
row("cvt_pk_{f16,bf16}_f32 cvt_pk{,_}rtz_f16_f32", lambda a: a)
for byte in range(4):
    row(f"cvt_f32_ubyte{byte}", lambda a, n=byte: a >> 8 * n & 255, "f32 u32")
row("cvt_off_f32_i4", lambda a: signed(a, 4) / 16, "f32 u32")
for sign, one in (("i", 32767), ("u", 65535)):
    row(f"cvt_{sign}32_f{{32,64}}", lambda a, k=f"{sign}32": to_integer(a, k))
    row(f"cvt_{sign}16_f16 cvt_pk_{sign}16_f32", lambda a, k=f"{sign}16": to_integer(a, k))
    row(
        f"cvt_norm_{sign}16_f16 cvt_pk{{,_}}norm_{sign}16_f{{16,32}}",
        lambda a, k=f"{sign}16", n=one: max(to_integer(a * n, k, round), -n),
    )
# The manual gives 0 for a NaN. AMD's measurements of gfx1201 saturate it by its sign.
row(
    "cvt_{floor,flr}_i32_f32",
    lambda a, is_old: to_integer(a if is_old or a == a else math.copysign(INF, a), "i32", math.floor),
)
row("cvt_{nearest,rpi}_i32_f32", lambda a: to_integer(a, "i32", lambda x: math.floor(x + Fraction(1, 2))))
row(
    "cvt_pk{,accum}_u8_f32",
    lambda a, b, c, f32_rounding: (
        c & ~(255 << b % 4 * 8)
        | to_integer(a, "u8", (round, math.ceil, math.floor, math.trunc)[f32_rounding]) << b % 4 * 8
    ),
    "u32 f32 u32 u32",
)

# These may be one unit in the last place away.
APPROXIMATE = re.compile(r"_(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_(?!i(16|32))")
row("exp_{f16,bf16,f32,legacy_f32} s_exp_f{16,32}", lambda a: INF if a > 1000 else 2**a)
row("log_{f16,bf16,f32,legacy_f32} s_log_f{16,32}", lambda a: math.log2(a) if a > 0 else NAN if a else -INF)
row("rcp_{f16,bf16,f32,f64,iflag_f32} s_rcp_f{16,32}", reciprocal)
row("rsq_{f16,bf16,f32,f64} s_rsq_f{16,32}", lambda a: reciprocal(root(a)))
row("sqrt_{f16,bf16,f32,f64} s_sqrt_f{16,32}", root)
row("sin_{f16,bf16,f32}", lambda a: a and (sine(Fraction(a)) if math.isfinite(a) else NAN))
row("cos_{f16,bf16,f32}", lambda a: sine(Fraction(a) + Fraction(1, 4)) if math.isfinite(a) else NAN)
row("tanh_{f16,bf16,f32}", lambda a: math.tanh(a))

# A comparison is the set of the four relations that it accepts: less, equal, greater, unordered.
RELATIONS = ("f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "{t,tru}")
for accepted, name in enumerate(RELATIONS):
    spellings = f"cmp{{,x}}_{name}_f{{16,32,64}} "
    spellings += f"cmp{{,x}}_{ {'lg': 'ne', 'o': 't'}.get(name, name) }_{{i,u}}{{16,32,64}}" * (accepted < 8)
    row(spellings, lambda a, b, n=accepted: n >> (0 if a < b else 1 if a == b else 2 if a > b else 3) & 1)
