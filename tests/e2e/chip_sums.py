"""The sums of docs/matrix.md, for finite values, in exact arithmetic. A factor is its value and its least exponent."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

Factor = tuple[float, int]
Term = tuple[Fraction, int]  # a product, and its exponent
NONE = -1000  # a zero's exponent


def exponent_of(value: float | Fraction, least: int = -126) -> int:
    return max(math.frexp(value)[1] - 1, least) if value else NONE


def term(a: Factor, b: Factor) -> Term:
    return Fraction(a[0]) * Fraction(b[0]), exponent_of(*a) + exponent_of(*b)


def floored(value: Fraction, exponent: int) -> Fraction:
    return math.floor(value / Fraction(2) ** exponent) * Fraction(2) ** exponent


def cut(value: Fraction, exponent: int) -> Fraction:
    return floored(abs(value), exponent) * (-1 if value < 0 else 1)


def single(value: Fraction) -> float:
    return float(np.float32(float(value))) + 0.0  # no sum has over 53 bits


def cdna3(terms: Sequence[Term], c: float, has_bytes: bool) -> float:
    top = max(exponent for _, exponent in terms)
    total = Fraction(0)
    for part in (terms[::2], terms[1::2]) if has_bytes else (terms,):
        own = max(exponent for _, exponent in part)
        total += floored(sum((cut(value, own - 24) for value, _ in part), Fraction(0)), top - 24)
    top = max(top, exponent_of(c), -126)
    is_dropped = has_bytes and exponent_of(c) < top - 25
    total = floored(total, top - 32) + (0 if is_dropped else floored(Fraction(c), top - 24))
    return single(floored(total, exponent_of(total, NONE) - 31))


def rdna3(a: Sequence[Factor], b: Sequence[Factor], c: float) -> float:
    terms = list(map(term, a, b))
    unit = max(*(exponent - 24 for _, exponent in terms), exponent_of(c) - 26)
    sign, total = int(math.copysign(1, c)), cut(abs(Fraction(c)), unit)
    for (value, _), left, right in zip(terms, a, b, strict=True):
        size = cut(abs(value), unit)
        total += size if math.copysign(1, left[0] * right[0]) == sign else -size - Fraction(2) ** unit
    return single(total * sign) if abs(total) >= 2.0**-126 * (1 - 2.0**-25) else 0.0


def rdna4(terms: Sequence[Term], c: float, has_bytes: bool) -> float:
    size = 4 if has_bytes else 2
    unit = max(*(exponent - 24 for _, exponent in terms), exponent_of(c) - 26, -152)
    total = floored(Fraction(c), unit) if exponent_of(c) >= unit else Fraction(0)
    for part in (terms[at : at + size] for at in range(0, len(terms), size)):
        own = max(exponent for _, exponent in part)
        total += floored(sum((floored(value, own - 24) for value, _ in part), Fraction(0)), unit)
    return single(total)


def chip_sum(target: str, a: Sequence[Factor], b: Sequence[Factor], c: float, bits: int) -> float:
    step = {"gfx942": 128 // bits, "gfx1100": 2, "gfx1201": 64 // bits}[target]
    for left, right in ((a[at : at + step], b[at : at + step]) for at in range(0, len(a), step)):
        if target == "gfx1100":
            c = rdna3(left, right, c)
        else:
            c = (cdna3 if target == "gfx942" else rdna4)(list(map(term, left, right)), c, bits == 8)
    return c
