"""Single integers and floats as bits: their values, exact rounding, and the inputs where things change.

A kind is a name such as u16, i64, f32 or bf16.
"""

import functools
import math
import random
import re
from fractions import Fraction

NEAREST, UP, DOWN, TO_ZERO = range(4)  # as in the MODE register
FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}

Number = int | float | Fraction


@functools.cache
def width(kind: str) -> int:
    return int(re.findall(r"\d+", kind)[0])


@functools.cache
def fields(kind: str) -> tuple[int, int, int]:
    """Of a float: the bits of its fraction, its bias, and the bits of infinity."""
    digits = FRACTION_BITS[kind]
    top = (1 << width(kind) - 1 - digits) - 1
    return digits, top // 2, top << digits


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def saturated(value: int, kind: str) -> int:
    least = -(1 << width(kind) - 1) if kind[0] == "i" else 0
    return min(max(value, least), least + (1 << width(kind)) - 1)


def value_of(kind: str, bits: int) -> float:
    size = width(kind)
    if kind not in FRACTION_BITS:
        return signed(bits, size) if kind[0] == "i" else bits % (1 << size)
    digits, bias, infinity = fields(kind)
    exponent, fraction = divmod(bits % (1 << size - 1), 1 << digits)
    if exponent << digits == infinity:
        value = math.nan if fraction else math.inf
    else:
        value = math.ldexp(fraction + (bool(exponent) << digits), max(exponent, 1) - bias - digits)
    return -value if bits >> size - 1 & 1 else value


def rounded(kind: str, value: Number, rounding: int = NEAREST) -> int:
    """The bits of a float, rounded once."""
    digits, bias, infinity = fields(kind)
    is_negative = value < 0 or value == 0 and math.copysign(1, value) < 0
    sign = is_negative << width(kind) - 1
    if isinstance(value, float) and not math.isfinite(value):
        return sign | infinity | math.isnan(value) << digits - 1
    above, below = (-value if is_negative else value).as_integer_ratio()
    exponent = above.bit_length() - below.bit_length()
    exponent -= above << max(-exponent, 0) < below << max(exponent, 0)
    exponent = max(exponent, 1 - bias) if above else 1 - bias
    above, below = above << max(digits - exponent, 0), below << max(exponent - digits, 0)
    kept, lost = divmod(above, below)
    away = rounding == (DOWN if is_negative else UP)
    kept += (2 * lost, kept % 2) > (below, 0) if rounding == NEAREST else away and lost > 0
    return sign | min(((exponent + bias - 1) << digits) + kept, infinity - (rounding != NEAREST and not away))


def flushed(kind: str, bits: int) -> int:
    return bits if bits & fields(kind)[2] else bits & 1 << width(kind) - 1


def edge_bits(rng: random.Random, kind: str) -> int:
    """A value, often one where something changes. Never a signalling NaN."""
    bits = width(kind)
    if kind not in FRACTION_BITS:
        power = rng.choice((bits - 1, rng.randrange(bits)))
        near_power = rng.choice((1, -1)) * (1 << power) + rng.randint(-1, 1)
        choices = (rng.randint(-3, 40), near_power, rng.getrandbits(bits), rng.getrandbits(rng.randint(1, bits)))
        return rng.choice(choices) % (1 << bits)
    digits, bias, infinity = fields(kind)
    top = infinity >> digits
    integer_limit = min(bias + rng.choice((7, 14, 15, 16, 30, 31, 32)), top - 1)
    exponent = rng.choice(
        (bias + rng.randint(-4, 6),) * 4 + (integer_limit, rng.randrange(top), 0, rng.choice((1, top - 1, top)))
    )
    short = rng.getrandbits(3) << digits - 3
    fraction = rng.choice((0, short, rng.choice((1, (1 << digits) - 1)), *[rng.getrandbits(digits)] * 2))
    fraction |= (exponent == top and fraction != 0) << digits - 1
    return rng.getrandbits(1) << bits - 1 | exponent << digits | fraction
