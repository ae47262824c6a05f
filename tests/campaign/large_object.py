#!/usr/bin/env python3
"""Times `sites` on a generated code object of 490 kernels and 16 MiB of code, and checks how many it finds."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import EMU, compile_kernel

KERNELS, STEPS = 490, 280  # a step is 124 bytes with five sites


def step(choose: random.Random) -> str:
    """As words, which assemble many times faster than text."""
    words = [0xD86C0000 | choose.randrange(1 << 14) * 4, choose.randrange(64) << 24, 0xBF8CC07F]  # ds_read_b32, wait
    for _ in range(6):
        registers = [choose.randrange(64) for _ in range(4)]
        words += [0xD1CB0000 | registers[0], 0x04020100 | registers[1] | registers[2] << 9 | registers[3] << 18]  # fma
    words += [0x02000100 | choose.randrange(64) << 17 | choose.randrange(64) << 9 for _ in range(10)]  # v_add_f32
    words += [0xD81A0000, choose.randrange(64) << 8, 0xBF8CC07F, 0xBF8A0000, 0xBF840000]  # write, wait, barrier, branch
    return ".long " + ",".join(map(str, words))


def kernel(number: int) -> str:
    choose = random.Random(number)
    body = "\n".join(f"s_mov_b32 s0, 0\n{step(choose)}" for _ in range(STEPS))
    return f""".text
.globl k{number}
.p2align 8
.type k{number},@function
k{number}:
{body}
s_endpgm
.size k{number}, .-k{number}
.rodata
.p2align 6
.amdhsa_kernel k{number}
.amdhsa_next_free_vgpr 64
.amdhsa_next_free_sgpr 16
.amdhsa_accum_offset 64
.end_amdhsa_kernel
"""


def main() -> int:
    code = compile_kernel("".join(map(kernel, range(KERNELS))), "gfx942", ["-g"], name="large.s")
    with tempfile.TemporaryFile() as listing:
        start = time.monotonic()
        subprocess.run([EMU, "sites", code], stdout=listing, check=True)
        seconds = time.monotonic() - start
        listing.seek(0)
        found = sum(1 for _ in listing)
    print(f"{code}: {code.stat().st_size / 2**20:.1f} MiB, {found:,} sites in {seconds:.1f} s")
    return 0 if found == KERNELS * (STEPS * 5 + 1) else 1


if __name__ == "__main__":
    sys.exit(main())
