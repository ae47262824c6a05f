#!/usr/bin/python3
"""Compiles the litmus tests with clang and holds the emulator against the source's memory model.

A case with no race must be clean and show no forbidden outcome under any memory model, and one with a race must be
reported, unless machine.py says why its machine code differs.
"""

import argparse
import sys
import tempfile
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import machine
from cases import PLACEMENTS, WORDS, Case, all_cases, kernel_source
from model import PER_DEVICE, Threads, interleavings_of, places_of, verdict_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

MODELS = ("coherent", "sc", "weak")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)


def why_unseen(case: Case, build: str, groups: tuple[int, ...]) -> list[str]:
    """The fewest rules that together take its race away; none if it keeps one."""
    rules = [rule for rule in machine.RULES if build in rule.builds]
    rules = [rule for rule in rules if rule.placement in (None, groups[: len(case.threads)])]
    if verdict_of(machine.rewritten(case.threads, rules), groups).has_race:
        return []
    for rule in list(rules):
        fewer = [other for other in rules if other is not rule]
        if not verdict_of(machine.rewritten(case.threads, fewer), groups).has_race:
            rules = fewer
    return [rule.reason for rule in rules]


def outcome_of(threads: Threads, results: Sequence[int], memory: Sequence[int]) -> tuple[int, ...]:
    reads = sum(op.reads for thread in threads for op in thread)
    # A place in LDS is written once, with 1.
    return *results[:reads], *(1 if place.isupper() else memory[16 * at] for at, place in enumerate(places_of(threads)))


class Batch:
    """The cases that one kernel holds."""

    def __init__(self, build: str, cases: Sequence[Case], options: argparse.Namespace, tally: Tally) -> None:
        self.build, self.cases, self.options, self.tally = build, cases, options, tally
        source, self.owners = kernel_source(cases)
        self.target = build.partition("-")[0]
        flags = [*machine.BUILDS[build], f"-O{options.level}"]
        assembly = harness.compile_kernel(source, self.target, [*flags, "-S"])
        self.code = harness.compile_kernel(machine.mended(assembly.read_text()), self.target, flags, "litmus.s")

    def fail(self, case: Case, placement: str, what: str) -> None:
        self.tally.failures.append(f"{self.build} {case.name} {placement}: {what}")

    def run(self, placement: str, model: str, seed: int) -> dict[Case, set[str]]:
        """Checks the outcomes, and returns the causes of the races in each case."""
        groups, instances = PLACEMENTS[placement], len(self.cases) * self.options.repeat
        (last_device, last_group), room = divmod(groups[-1], PER_DEVICE), 4 * instances + 1
        with tempfile.TemporaryDirectory() as folder:
            arguments = [f"{instances * WORDS * 16}xi32", f"{instances * WORDS}xi32", f"{2 * room}xu32"]
            arguments += (f"u32={sum(group << 4 * at for at, group in enumerate(groups))}", f"u32={last_group + 1}")
            arguments += ("rank", f"u32={room}")
            result = harness.run(
                *(self.code, "--grid", instances * (last_group + 1), "--block", 256 if "gfx9" in self.target else 128),
                *("--devices", last_device + 1),
                *(word for argument in arguments for word in ("--arg", argument)),
                *("--memory-model", model, "--seed", seed, "--threads", 1, "--save", "0=memory", "--save", "1=out"),
                cwd=Path(folder),
            )
            memory, out = (array("i", (Path(folder) / name).read_bytes()) for name in ("memory", "out"))
        if result.outcome not in ("clean", "diagnosed"):
            self.tally.failures.append(f"{self.build} {placement} {model}: {result.outcome}\n{result.stderr[-1500:]}")
            return {}
        for instance in range(instances):
            case = self.cases[instance % len(self.cases)]
            verdict = verdict_of(case.threads, groups)
            outcome = outcome_of(case.threads, out[instance * WORDS :][:WORDS], memory[instance * WORDS * 16 :][:64])
            is_interleaving = outcome in interleavings_of(case.threads)
            if (not verdict.has_race and outcome not in verdict.outcomes) or (model == "sc" and not is_interleaving):
                self.fail(case, placement, f"the forbidden outcome {outcome} under {model}, seed {seed}")
            self.tally.counts["outcomes checked"] += not verdict.has_race
            self.tally.counts["outcomes of no interleaving"] += not is_interleaving
        causes: dict[Case, set[str]] = {}
        for finding in result.pairs:
            case = next(self.owners[site["line"]] for site in finding["sites"] if site["line"] in self.owners)
            causes.setdefault(case, set()).add(f"{finding['kind']}/{finding.get('cause')}")
        return causes

    def excuse(self, case: Case, groups: tuple[int, ...], causes: set[str]) -> tuple[str, str]:
        """What to count a report on race-free source as, and why; or nothing."""
        for reason, builds, applies in machine.PLAIN_RULES:
            looks_racy = verdict_of(machine.with_plain(case.threads, applies), groups).has_race
            if self.build in builds and looks_racy and causes == {"race/no-sync"}:
                return "reported for plain code", reason
        return "", ""

    def judge(self, placement: str) -> None:
        groups = PLACEMENTS[placement]
        runs = [self.run(placement, model, seed) for model in MODELS for seed in range(self.options.seeds)]
        for case in self.cases:
            causes = {cause for found in runs for cause in found.get(case, ())}
            if not verdict_of(case.threads, groups).has_race:
                verdict, why = self.excuse(case, groups, causes) if causes else ("clean", "")
                problem = f"a false alarm: {sorted(causes)}"
            elif any(cause.startswith("race/") for cause in runs[0].get(case, ())):
                verdict, why = "reported", ""
            else:
                why = "; ".join(why_unseen(case, self.build, groups))
                verdict, problem = why and "racy only in source", "its race was missed"
            if verdict:
                self.tally.counts[verdict] += 1
            else:
                self.fail(case, placement, problem)
            if why:
                self.tally.excused.append(f"{self.build} {case.name} {placement}: {verdict}: {why}")


def run_build(build: str, options: argparse.Namespace) -> Tally:
    tally = Tally()
    first = list(machine.BUILDS).index(build) % options.every
    cases = [case for case in all_cases() if options.k in case.name][first :: options.every]
    batches: dict[tuple[str, ...], list[Case]] = {}
    for case in cases:
        if case.uses_lds and build.endswith("tgsplit"):  # a workgroup that may be split has no LDS
            continue
        batches.setdefault(tuple(filter(case.fits, PLACEMENTS)), []).append(case)
    for placements, chosen in batches.items():
        batch = Batch(build, chosen, options, tally)
        for placement in placements:
            batch.judge(placement)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", metavar="BUILD", help=f"default: {' '.join(machine.BUILDS)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the cases with this in their name")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth case, others in each build")
    parser.add_argument("--repeat", type=int, default=4, metavar="N", help="instances of each case in one run")
    parser.add_argument("--seeds", type=int, default=2, metavar="N", help="runs under each memory model")
    parser.add_argument("--level", default="2", help="of optimisation")
    parser.add_argument("--list", action="store_true", help="name each case whose machine code differs, and why")
    options = parser.parse_args()
    builds = options.builds or list(machine.BUILDS)
    if unknown := set(builds) - set(machine.BUILDS):
        parser.error(f"there is no build {unknown.pop()}")
    tallies = harness.in_parallel(lambda build: run_build(build, options), builds)
    for build, tally in zip(builds, tallies, strict=True):
        for line in (*(tally.excused if options.list else ()), *tally.failures):
            print(line)
        counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.counts.items()))
        print(f"{build}: {counts}, {len(tally.failures)} failed")
    return any(tally.failures for tally in tallies)


if __name__ == "__main__":
    sys.exit(main())
