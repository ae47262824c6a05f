#!/usr/bin/python3
"""Compiles seeded C functions for the host and for the GPUs, and compares the emulator's results with the host's.

The default checks are on, and any finding is a failure too. A function that fails is shrunk and saved.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import numpy as np
from generate import BLOCK, CELL_WORDS, GROUPS, Node, generate, inputs, smaller, source
from harness import EMU, TARGETS, CompileError, compile_cached, run

BATCH = 100  # functions in one compile
C_FLAGS = ("-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno")
REFUSED, MISMATCH = "the compiler fails", "mismatch"
OURS, FINDINGS = "mismatches of ours", "with findings"
PROVED, SUSPECTED = "faults of the compiler", "probably the compiler's"


@dataclass(frozen=True)
class Build:
    target: str
    lanes: int
    level: str

    def __str__(self) -> str:
        return f"{self.target} wave{self.lanes} -O{self.level}"

    def flags(self) -> list[str]:
        wave = ["-mwavefrontsize64"] if self.lanes == 64 else []
        return ["--target=amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-nogpulib", *wave, f"-O{self.level}"]


MACHINES = [(name, 64 if name.startswith("gfx9") else 32) for name in TARGETS] + [
    (name, 64) for name in ("gfx1030", "gfx1100", "gfx1201")
]
LEVELS = "2031s"
# Neighbours differ in both machine and level, and every pair is met.
BUILDS = [
    Build(*machine, LEVELS[(place + lap) % len(LEVELS)])
    for lap in range(len(LEVELS))
    for place, machine in enumerate(MACHINES)
]
def compiled(functions: Sequence[Node], flags: Sequence[str], suffix: str) -> Path:
    return compile_cached(["clang-22", *C_FLAGS, *flags, "-fno-crash-diagnostics"], source(functions), "fuzz.c", suffix)


def on_host(functions: Sequence[Node], level: str = "0") -> np.ndarray:
    program = compiled(functions, [f"-O{level}", "-fexcess-precision=16", "-lm"], ".host")
    results = subprocess.run([program], input=inputs().tobytes(), capture_output=True, check=True).stdout
    return np.frombuffer(results, np.uint64).reshape(len(functions), -1)


def run_range(code: Path, expected: np.ndarray, first: int) -> list[str]:
    """What is wrong with each function from `first` on, or ""."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "inputs.npy", inputs())
        arguments = ["@inputs.npy", f"{expected.size}xu64", f"{expected.size * CELL_WORDS}xu64", f"u32={first}"]
        launch = ["--grid", len(expected) * GROUPS, "--block", BLOCK, "--threads", 1, "--save", "1=out.npy"]
        result = run(code, *launch, *(word for argument in arguments for word in ("--arg", argument)), cwd=folder)
        if result.status == 2:
            raise RuntimeError(result.stderr)
        if not result.status and not result.findings:
            wrong = np.load(folder / "out.npy").reshape(expected.shape) != expected
            return [MISMATCH if differs else "" for differs in wrong.any(axis=1)]
    if half := len(expected) // 2:
        return run_range(code, expected[:half], first) + run_range(code, expected[half:], first + half)
    return [" ".join(sorted({*result.errors, *result.warnings})) or result.outcome if result.report_bytes else "crash"]


def problems(functions: Sequence[Node], expected: np.ndarray, build: Build) -> list[str]:
    try:
        return run_range(compiled(functions, build.flags(), ".hsaco"), expected, 0)
    except CompileError:
        if not (half := len(functions) // 2):
            return [REFUSED]
    return problems(functions[:half], expected[:half], build) + problems(functions[half:], expected[half:], build)


def shrink(function: Node, build: Build, problem: str) -> Node:
    """The smallest candidates go first, a few to a compile."""
    while True:
        candidates = iter(sorted({tree for tree in smaller(function) if tree.size() < function.size()}, key=order))
        while some := list(itertools.islice(candidates, 12)):
            if problem in (found := problems(some, on_host(some), build)):
                function = some[found.index(problem)]
                break
        else:
            return function


def order(tree: Node) -> tuple[int, str]:
    return tree.size(), str(tree)


def verdict(function: Node, build: Build, problem: str) -> tuple[str, str]:
    """Whose fault it is, and why we think so."""
    expected = on_host([function])
    if problem == MISMATCH and (on_host([function], "2") != expected).any():
        return PROVED, "the host's own levels disagree"
    others = [other for other in BUILDS if other.level in ("0", build.level)]
    failing = [other for other in others if problems([function], expected, other) == [problem]]
    if problem == MISMATCH and failing == [other for other in others if other.level != "0"]:
        return SUSPECTED, "every target is wrong at this level, and right at -O0"
    return OURS if problem == MISMATCH else FINDINGS, "so it is on " + ", ".join(map(str, failing))


def known_bugs() -> dict[tuple[int, str], str]:
    lines = Path(__file__).with_name("compiler_bugs.txt").read_text().splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    return {(int(seed), problem): why for seeds, problem, why in rows for seed in seeds.split()}


def fuzz_batch(seeds: range, builds: Sequence[Build], saved: Path | None) -> Counter[str]:
    functions = [generate(seed) for seed in seeds]
    expected = on_host(functions)
    counts = Counter(functions=len(functions), builds=len(functions) * len(builds))
    for build in builds:
        for seed, function, problem in zip(seeds, functions, problems(functions, expected, build), strict=True):
            if not problem:
                continue
            kind, note = {REFUSED: PROVED, MISMATCH: OURS}.get(problem, FINDINGS), ""
            if why := known_bugs().get((seed, problem)):
                kind, note = PROVED, f"; a known bug of the compiler: {why}"
            elif saved and problem != REFUSED:
                function = shrink(function, build, problem)
                kind, why = verdict(function, build, problem)
                file = saved / f"{seed}-{build.target}-wave{build.lanes}-O{build.level}.c"
                saved.mkdir(parents=True, exist_ok=True)
                file.write_text(
                    f"// {problem}; {why}\n// clang-22 {' '.join([*C_FLAGS, *build.flags()])}\n{source([function])}"
                )
                note = f"; {why}; see {file}"
            counts[kind] += 1
            print(f"seed {seed}, {build}: {problem}{note}", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first function")
    parser.add_argument("--count", type=int, default=1000, help="how many functions (default: %(default)s)")
    parser.add_argument("--builds", type=int, default=3, help=f"how many of the {len(BUILDS)} each function goes to")
    parser.add_argument("--only", default="", metavar="TEXT", help='only builds like this, such as "gfx942 wave64 -O2"')
    parser.add_argument("--batch", type=int, default=BATCH, help="functions in one compile")
    parser.add_argument("--save", type=Path, default=EMU.parent / "fuzz", help="the folder for shrunk failures")
    parser.add_argument("--no-shrink", action="store_true", help="only name the failures")
    options = parser.parse_args()
    if not (builds := [build for build in BUILDS if options.only in str(build)]):
        parser.error(f"no build is like {options.only!r}")
    if min(options.count, options.builds, options.batch) < 1:
        parser.error("--count, --builds and --batch must be at least 1")
    end, each, saved = options.first + options.count, min(options.builds, len(builds)), options.save
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = []
        for first in range(options.first, end, options.batch):
            chosen = [builds[(first // options.batch * each + i) % len(builds)] for i in range(each)]
            seeds = range(first, min(first + options.batch, end))
            jobs.append(pool.submit(fuzz_batch, seeds, chosen, None if options.no_shrink else saved))
        total = sum((job.result() for job in jobs), Counter[str]())
    figures = ", ".join(f"{total[kind]} {kind}" for kind in (OURS, FINDINGS, PROVED, SUSPECTED))
    print(f"{total['functions']} functions in {total['builds']} builds: {figures}")
    return int(total[OURS] + total[FINDINGS] > 0)


if __name__ == "__main__":
    sys.exit(main())
