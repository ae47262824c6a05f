#!/usr/bin/python3
"""Runs randomly damaged code objects under a memory cap. Each must be refused, or end within its budget."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from seeds import harness, kernels

MEMORY, CPU_SECONDS = 2 << 30, 20
BUDGET = 100_000
# The budget is looked at between rounds, so the last round may pass it.
LAST_ROUND = 100_000
OUTCOMES = {status: name for name, status in harness.EXIT_STATUS.items()} | {2: "refused"}


def damaged(original: bytes, seed: int) -> bytes:
    draw, file = random.Random(seed), bytearray(original)
    filled = [at for at in range(0, len(file) - 8, 4) if any(file[at : at + 8])]  # the rest is padding
    for _ in range(draw.choice((1, 1, 2, 4, 16))):
        at, how = draw.choice(filled), draw.randrange(4)
        if how < 2:
            file[at + draw.randrange(8)] ^= 1 << draw.randrange(8)
        else:
            file[at : at + 4] = (
                draw.randbytes(4) if how == 2 else draw.choice((b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\xff" * 4))
            )
    return bytes(file[: draw.randrange(len(file))] if seed % 50 == 0 else file)


def try_one(originals: list[bytes], seed: int) -> str:
    code = damaged(originals[seed % len(originals)], seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "damaged.hsaco"
        path.write_bytes(code)
        command = ["prlimit", f"--as={MEMORY}", f"--cpu={CPU_SECONDS}", "--core=0", harness.EMU, path, "--grid", 2]
        command += ["--threads", 1, "--max-instructions", BUDGET, "--json", "-"]
        done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
    outcome = OUTCOMES.get(done.returncode, f"FAILED with status {done.returncode}")
    if done.returncode in harness.EXIT_STATUS.values():
        ran = sum(dispatch["instructions"] for dispatch in json.loads(done.stdout)["dispatches"])
        outcome = "FAILED by passing its budget" if ran > BUDGET + LAST_ROUND else outcome
    if outcome.startswith("FAILED"):
        (kept := harness.EMU.parent / f"damaged-{seed}.hsaco").write_bytes(code)
        print(f"{kept}: {outcome}", flush=True)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    originals = [path.read_bytes() for path in kernels() + kernels("-O0", "-g0")]
    seeds = range(options.first, options.first + options.count)
    tally = Counter(harness.in_parallel(lambda seed: try_one(originals, seed), seeds))
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    return int(any(outcome.startswith("FAILED") for outcome in tally))


if __name__ == "__main__":
    sys.exit(main())
