#!/usr/bin/python3
"""Runs piglit's OpenCL tests with the default checks on, and holds the outputs against piglit's expected values.

Fails if a case goes wrong, or has a finding, that known.txt does not explain.
"""

import argparse
import fnmatch
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

import suite
from suite import harness


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    # What happened and why, for each of which a list of cases; an unexplained one has no why.
    remarks: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        for key, cases in other.remarks.items():
            self.remarks.setdefault(key, []).extend(cases)

    def remark(self, what: str, target: str, case: str, detail: str = "") -> None:
        self.remarks.setdefault((what, explanation(what, target, case)), []).append(f"{case} {detail}".strip())


def explanation(what: str, target: str, case: str) -> str:
    for line in Path(__file__).with_name("known.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            *patterns, why = (part.strip() for part in line.split("|"))
            if all(map(fnmatch.fnmatchcase, (what, target, case), patterns)):
                return why
    return ""


def run_program(program: suite.Program, target: str, options: argparse.Namespace) -> Tally:
    tally = Tally()
    try:
        code = None if program.needs_images else program.compile(target, *options.cflag)
    except harness.CompileError:
        code = None
    if not code:
        tally.counts["not compiled"] += len(program.cases)
        tally.remark("not-compiled", target, program.name)
        return tally
    for case in program.cases:
        result, fault = case.run(code, "--threads", 1, *options.option)
        tally.counts["failed" if fault else "passed"] += 1
        if fault:
            tally.remark("failed", target, f"{program.name}: {case.name}", f"({fault})")
        for label in set(result.errors + result.warnings) if result.report_bytes else ():
            tally.remark(label, target, f"{program.name}: {case.name}")
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", default=harness.TARGETS)
    parser.add_argument("-k", dest="pattern", default="", help="only the files whose names hold this text")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="every Nth file; other ones on each target")
    parser.add_argument("--cflag", action="append", default=[], help="for the compiler, as in --cflag=-O0")
    parser.add_argument("--option", action="append", default=[], help="for consan-emu, as in --option=--seed=3")
    parser.add_argument("--jobs", type=int, default=harness.CORES)
    options = parser.parse_args()
    programs = [program for program in suite.programs() if options.pattern in program.name]
    is_explained = True
    for number, target in enumerate(options.targets):
        total, chosen = Tally(), programs[number * options.every // len(options.targets) :: options.every]
        with ProcessPoolExecutor(options.jobs) as pool:
            for tally in pool.map(run_program, chosen, repeat(target), repeat(options)):
                total.add(tally)
        for (what, why), cases in sorted(total.remarks.items()):
            print(f"{target}: {what}, {len(cases)} times: {why or 'UNEXPLAINED'}", *cases, sep="\n    ")
            is_explained &= bool(why)
        passed, ran = total.counts["passed"], total.counts["passed"] + total.counts["failed"]
        share, left = 100 * passed / max(ran, 1), total.counts["not compiled"]
        print(f"{target}: {passed} of {ran} cases pass ({share:.2f}%); {left} more were not compiled", flush=True)
        is_explained &= ran > 0
    return int(not is_explained)


if __name__ == "__main__":
    sys.exit(main())
