"""Runs single vector instructions on given register contents, and says what the manuals' number formats mean.

The instructions are assembled by LLVM and run as one kernel, so a test proves the whole path from the encoding.
"""

import functools
import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import TestCase, compile_kernel
from widths import run_at_every_width

REGISTERS = 96
FP16_OVFL = 1 << 23  # in the MODE register


@dataclass
class Step:
    text: str
    before: np.ndarray  # [lane, register]
    mode: int = 0xF0  # denormals are kept
    exec_mask: int = -1


def _lines(step: Step, target: str, lanes: int) -> list[str]:
    load, store = (
        ("load_dwordx4", "store_dwordx4") if target.startswith(("gfx9", "gfx10")) else ("load_b128", "store_b128")
    )
    wait = "s_wait_loadcnt 0" if target.startswith("gfx12") else "s_waitcnt vmcnt(0)"
    quads = [(f"v[{first}:{first + 3}]", 4 * first) for first in range(0, step.before.shape[1], 4)]
    halves = [("exec_lo", step.exec_mask & 0xFFFFFFFF), ("exec_hi", step.exec_mask >> 32 & 0xFFFFFFFF)][: lanes // 32]
    agprs = range(REGISTERS) if re.search(r"\ba\[", step.text) else ()  # they stand in for the same VGPRs
    return [
        *(f"global_{load} {quad}, v{REGISTERS}, s[28:29] offset:{offset}" for quad, offset in quads),
        wait,
        *(f"v_accvgpr_write_b32 a{number}, v{number}" for number in agprs),
        f"s_setreg_imm32_b32 hwreg(1, 0, 8), {step.mode & 0xFF}",
        f"s_setreg_imm32_b32 hwreg(1, 23, 1), {step.mode >> 23}",
        *(f"s_mov_b32 {half}, {bits}" for half, bits in halves),
        step.text,
        *(f"s_mov_b32 {half}, -1" for half, _ in halves),
        *(f"v_accvgpr_read_b32 v{number}, a{number}" for number in agprs),
        *(f"global_{store} v{REGISTERS}, {quad}, s[28:29] offset:{offset}" for quad, offset in quads),
        f"v_add3_u32 v{REGISTERS}, v{REGISTERS}, s19, 0",
    ]


FAST_SUMS = ("--numerics", "fast")  # test_chip_sums.py has the default


def run_steps(target: str, lanes: int, steps: Sequence[Step], options: Sequence[str] = ()) -> np.ndarray:
    """The registers after each step, as [step, lane, register]. A step may also change VCC, M0 and s[20:27]."""
    clobbers = [f"v{number}" for number in range(REGISTERS)] + [f"s{number}" for number in range(20, 28)]
    clobbers += ["vcc", "memory", *([f"a{REGISTERS - 1}"] if target.startswith("gfx9") else [])]
    text = "\\n".join(line for step in steps for line in _lines(step, target, lanes))
    size = 4 * steps[0].before.shape[1]
    # The text is a macro because clang takes quadratic time over a long asm statement.
    source = f"""#include "gpu.h"
        __asm__(".macro all_steps\\n{text}\\n.endm");
        __attribute__((amdgpu_flat_work_group_size(1, 64))) KERNEL steps(GLOBAL unsigned *registers) {{
          unsigned at = TID * {size};
          __asm__ volatile("all_steps" : "+{{v{REGISTERS}}}"(at) : "{{s[28:29]}}"(registers), "{{s19}}"({lanes * size})
                           : "{'", "'.join(clobbers)}");
        }}"""
    flags = [] if target.startswith(("gfx9", "gfx10")) else ["-Xclang", "-target-feature", "-Xclang", "+real-true16"]
    code = compile_kernel(source, target, [*flags, *(["-mwavefrontsize64"] if lanes == 64 else [])])
    with tempfile.TemporaryDirectory() as folder:
        file, after = Path(folder) / "before.npy", Path(folder) / "after.npy"
        np.save(file, np.stack([step.before for step in steps]).astype(np.uint32))
        launch = ["--grid", 1, "--block", lanes, "--arg", f"@{file}", "--save", f"0={after}", "--no-check", "all"]
        result = run_at_every_width(code, *launch, *options, saved=after)
        if result.status:
            raise AssertionError(result.stderr)
        return np.asarray(np.load(after))


class StepTest(TestCase):
    options: Sequence[str] = ()

    def assert_steps(self, target: str, lanes: int, expected: Sequence[tuple[Step, np.ndarray]]) -> None:
        """Each step leaves the registers that stand beside it."""
        results = run_steps(target, lanes, [step for step, _ in expected], self.options)
        for (step, wanted), got in zip(expected, results, strict=True):
            with self.subTest(target=target, lanes=lanes, text=step.text, mode=hex(step.mode)):
                wrong = [(*at, hex(got[*at]), hex(wanted[*at])) for at in np.argwhere(got != wanted).tolist()]
                self.assertFalse(wrong[:4], f"{len(wrong)} words differ; as (lane, register, got, wanted)")


def spelled(patterns: str) -> Iterator[str]:
    """The words, with the alternatives in braces written out."""
    for pattern in patterns.split():
        parts = [part.split(",") for part in re.split("[{}]", pattern.replace("F8", "{fp8,bf8}_{fp8,bf8}"))]
        yield from map("".join, itertools.product(*parts))


def span(first: int, count: int) -> str:
    return f"v{first}" if count == 1 else f"v[{first}:{first + count - 1}]"


def put(registers: np.ndarray, first: int, lane: np.ndarray, item: np.ndarray, bits: int, codes: np.ndarray) -> None:
    """Items are packed from the low end of register `first`, and may straddle two registers."""
    stream = np.unpackbits(registers.view(np.uint8), axis=1, bitorder="little")
    lane, item, codes = np.broadcast_arrays(lane, item, np.asarray(codes).astype(np.uint64))
    for bit in range(bits):
        stream[lane, 32 * first + item * bits + bit] = codes >> np.uint64(bit) & np.uint64(1)
    registers[:] = np.packbits(stream, axis=1, bitorder="little").view(np.uint32)


def items(registers: np.ndarray, first: int, count: int, bits: int) -> np.ndarray:
    """The first `count` items from register `first` on, as [lane, item]."""
    stream = np.unpackbits(registers.view(np.uint8), axis=1, bitorder="little")[:, 32 * first :][:, : count * bits]
    return np.asarray(stream.reshape(len(registers), count, bits).astype(np.int64) @ (1 << np.arange(bits)))


def bits_of(name: str) -> int:
    return 8 if name in ("e5m3", "e8m0") else int(re.findall(r"\d+", name)[0])


# Bits of exponent and fraction, and bias, from the manuals' tables of small float formats.
FLOATS = {
    "f16": (5, 10, 15),
    "bf16": (8, 7, 127),
    "fp8": (4, 3, 7),
    "bf8": (5, 2, 15),
    "fp8fnuz": (4, 3, 8),
    "bf8fnuz": (5, 2, 16),
    "e5m3": (5, 3, 15),
    "fp6": (2, 3, 1),
    "bf6": (3, 2, 3),
    "fp4": (2, 1, 1),
}


def format_on(target: str, name: str) -> str:
    return name + "fnuz" if target == "gfx942" and name in ("fp8", "bf8") else name


@functools.cache
def values_of(name: str) -> np.ndarray:
    """The value of every code."""
    codes = np.arange(1 << bits_of(name))
    if name == "e8m0":
        return np.where(codes == 255, np.nan, 2.0 ** (codes - 127))
    if name not in FLOATS:
        return np.where((name[0] == "i") & (codes >= len(codes) // 2), codes - len(codes), codes).astype(float)
    exponent_bits, fraction_bits, bias = FLOATS[name]
    exponent, fraction = codes >> fraction_bits & (1 << exponent_bits) - 1, codes % (1 << fraction_bits)
    values = ((exponent > 0) + fraction / (1 << fraction_bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    top = exponent == exponent.max()
    if name in ("f16", "bf16", "bf8"):
        values[top] = np.where(fraction[top], np.nan, np.inf)
    elif name in ("fp8", "e5m3"):
        values[top & (fraction == 7)] = np.nan
    elif name.endswith("fnuz"):
        values[0x80] = np.nan
    return np.where(codes >> exponent_bits + fraction_bits, -values, values)


def decode(name: str, codes: np.ndarray) -> np.ndarray:
    if name != "f32":
        return np.asarray(values_of(name)[codes])
    with np.errstate(invalid="ignore"):
        return np.asarray(codes).astype(np.uint32).view(np.float32).astype(float)


def neighbours(name: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The code at or below each magnitude, how far that lies towards the next, and the largest finite code."""
    ladder = values_of(name)[: 256 if name == "e5m3" else 1 << bits_of(name) - 1]
    ladder = ladder[np.isfinite(ladder)]
    ladder = np.append(ladder, 2 * ladder[-1] - ladder[-2])  # where an overflow begins
    magnitude = np.minimum(np.abs(np.nan_to_num(values)), ladder[-1])
    below = np.minimum(np.searchsorted(ladder, magnitude, side="right") - 1, len(ladder) - 2)
    return below, (magnitude - ladder[below]) / (ladder[below + 1] - ladder[below]), np.array(len(ladder) - 2)


def encode(name: str, values: np.ndarray) -> np.ndarray:
    """The nearest code, ties to even, for values that are in range."""
    if name in ("f32", "xf32", "f64"):
        return values.astype(np.float64).view(np.uint64) if name == "f64" else values.astype(np.float32).view(np.uint32)
    if name not in FLOATS:
        return np.asarray(values.astype(np.int64) % (1 << bits_of(name)))
    below, part, _ = neighbours(name, values)
    codes = below + ((part > 0.5) | (part == 0.5) & (below % 2 == 1))
    return np.asarray(codes | (np.signbit(values) if bits_of(name) == 16 else values < 0) << bits_of(name) - 1)
