#!/usr/bin/python3
"""Runs the unit tests, the end-to-end tests and the cases, and ends with one line that counts them all."""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent
COUNTS = r"(\d+) passed, (\d+) failed\n$"


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped)


def run_counting(command: list[str], summary: str) -> Tally:
    """Runs a program whose output matches `summary` with its numbers of passes and failures."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    counts = re.search(summary, done.stdout)
    passed, failed = map(int, counts.groups()) if counts else (0, 1)
    # Criterion's workers look for leaks after they have reported a pass.
    if done.returncode or "Sanitizer:" in done.stdout:
        failed = max(failed, 1)
    if failed:
        print(done.stdout)
    return Tally(passed, failed)


def run_unit(build: Path, pattern: str) -> Tally:
    command = [str(build / "tests/unit"), "--color=never", *([f"--filter=*{pattern}*"] if pattern else [])]
    return run_counting(command, r"Passing: (\d+) \| Failing: (\d+)")


def run_cases_of(suffixes: tuple[str, ...], pattern: str) -> Tally:
    files = [file for file in sorted(TESTS.glob("cases/*/*")) if file.suffix in suffixes and file.stem[:5] != "test_"]
    cases = [str(file) for file in files if pattern in str(file.relative_to(TESTS))]
    return run_counting([sys.executable, str(TESTS / "cases/run"), *cases], COUNTS) if cases else Tally()


def run_cases(_build: Path, pattern: str) -> Tally:
    return run_cases_of((".c", ".s", ".hip"), pattern)


def run_scripts(_build: Path, pattern: str) -> Tally:
    """The cases in Python. They install Triton and torch from conda-forge, and so run only when they are asked for."""
    return run_cases_of((".py",), pattern)


def run_released(_build: Path, pattern: str) -> Tally:
    return run_counting([sys.executable, str(TESTS / "released/check")], COUNTS) if pattern in "released" else Tally()


def each_test(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from each_test(member) if isinstance(member, unittest.TestSuite) else [member]


def e2e_classes(pattern: str) -> list[list[unittest.TestCase]]:
    classes: dict[type, list[unittest.TestCase]] = {}
    for test in each_test(unittest.TestLoader().discover(str(TESTS / "e2e"))):
        if pattern in test.id():
            classes.setdefault(type(test), []).append(test)
    return list(classes.values())


def run_e2e_class(pattern: str, index: int) -> Tally:
    tests = e2e_classes(pattern)[index]
    result = unittest.TextTestRunner(stream=io.StringIO()).run(unittest.TestSuite(tests))
    problems = result.failures + result.errors + [(test, "passed unexpectedly") for test in result.unexpectedSuccesses]
    for test, text in problems:
        print(f"FAILED {test.id()}\n{text}", flush=True)
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}", flush=True)
    # A subtest counts as the test that holds it.
    failed = {getattr(test, "test_case", test).id() for test, _ in problems}
    skipped = {getattr(test, "test_case", test).id() for test, _ in result.skipped + result.expectedFailures} - failed
    passed = sum(test.id() not in failed | skipped for test in tests) if result.testsRun else 0
    return Tally(passed, len(failed), len(skipped))


def check_every_mnemonic_ran(build: Path, executed: set[str]) -> Tally:
    """On one target at least, since an operation has one definition for them all."""
    targets = ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250", "gfx90a", "gfx1030")
    lists = (subprocess.check_output([build / "consan-emu", "isa", target], text=True) for target in targets)
    idle = sorted({line.split()[0] for text in lists for line in text.splitlines()} - executed)
    if idle:
        print(f"FAILED: no test executed these {len(idle)} supported mnemonics:", *idle)
    return Tally(passed=int(not idle), failed=int(bool(idle)))


def run_e2e(build: Path, pattern: str) -> Tally:
    with tempfile.NamedTemporaryFile("r") as executed, ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        os.environ["CONSAN_LIST_EXECUTED"] = executed.name
        runs = [pool.submit(run_e2e_class, pattern, index) for index in range(len(e2e_classes(pattern)))]
        tally = sum((run.result() for run in runs), Tally())
        del os.environ["CONSAN_LIST_EXECUTED"]
        return tally if pattern else tally + check_every_mnemonic_ran(build, set(executed.read().split()))


SUITES = {"unit": run_unit, "e2e": run_e2e, "cases": run_cases, "released": run_released, "scripts": run_scripts}
USUAL_SUITES = [name for name in SUITES if name != "scripts"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; default: all but scripts")
    parser.add_argument("-k", dest="pattern", default="", help="only the tests whose names hold this text")
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build", help="the build folder")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(sorted(unknown))}")
    build = options.build.resolve()
    os.environ["CONSAN_EMU"] = str(build / "consan-emu")
    total = Tally()
    for name in options.suites or USUAL_SUITES:
        start = time.monotonic()
        tally = SUITES[name](build, options.pattern)
        notes = f"{tally.failed} failures, {tally.skipped} skipped, {time.monotonic() - start:.0f} s"
        print(f"{name}: {tally.passed + tally.failed} tests, {notes}", flush=True)
        total += tally
    print(f"{total.passed} passed, {total.failed} failed")
    return int(total.failed > 0 or total.passed == 0)


if __name__ == "__main__":
    sys.exit(main())
