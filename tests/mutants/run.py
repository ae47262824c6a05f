#!/usr/bin/python3
"""Removes one executed wait or nop at a time from compiled code, and holds the findings against LLVM's own passes.

Fails if unchanged code has a finding, if a mutant that LLVM finds harmless has one, or if less than 95% of those that
were needed are reported on some target.
"""

import argparse
import itertools
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import judge
import reasons
from subjects import SOURCES, Subject, harness

KINDS = ("missing-wait", "hazard", "register-overflow")
LONGEST_TRACE, LONGEST_PATH, TURNS = 30000, 2500, 3
AS_ERROR, AS_WARNING = "needed, and reported as an error", "needed, and reported as a warning"
MISSED, FALSE_ALARM = "needed, and MISSED", "not needed, and REPORTED"


class Unusable(Exception):
    """The subject does not compile or run, or its machine IR cannot be matched with its assembly."""


@dataclass
class Listing:
    lines: list[str]  # of assembly
    places: list[int]  # for each instruction, its line
    mir: list[str]  # for each instruction

    @staticmethod
    def of(subject: Subject) -> "Listing":
        try:
            lines = subject.compile().splitlines()
            functions = judge.instructions(subject.compile("-mllvm", "-stop-before=stack-frame-layout"))
        except harness.CompileError as error:
            raise Unusable("it does not compile") from error
        end = lines.index("\t.amdgpu_metadata")
        places = [at for at, line in enumerate(lines[:end]) if re.match(r"\t[a-z]|v_nop", line)]
        names = [line.partition(":")[0] for line in lines[:end] if re.match(r"[\w.$]+:", line)]
        mir = [line for name in names for line in functions.get(name, ())]
        is_padding = [bool(re.match(r"\t?(s_wait|[sv]_nop)", lines[at])) for at in places]
        if is_padding != [judge.is_padding(line) for line in mir] or any("INLINEASM" in line for line in mir):
            raise Unusable("its machine IR does not match its assembly")
        return Listing(lines, places, mir)

    def assemble(self, target: str, flags: list[str], output: Path, changes: dict[int, str]) -> Path:
        lines = [*self.lines]
        for number, text in changes.items():
            lines[self.places[number]] = text
        has_halves = any(re.search(r"v\d+\.[lh]", line) for line in lines)
        features = ["+wavefrontsize64"] * ("-mwavefrontsize64" in flags) + ["+real-true16"] * has_halves
        command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-mattr={','.join(features)}"]
        subprocess.run([*command, "-filetype=obj", "-o", f"{output}.o"], input="\n".join(lines), text=True, check=True)
        subprocess.run(["ld.lld-22", "-shared", "--threads=1", f"{output}.o", "-o", output], check=True)
        return output


def path_of(code: Path, launch: list[str]) -> list[int]:
    """The instructions that the first wave runs, with a few turns of each loop. `code` labels the Nth as at.N."""
    symbols = subprocess.check_output(["nm", code], text=True)
    sections = subprocess.check_output(["readelf", "-SW", code], text=True)
    text = int(re.findall(r"\.text +PROGBITS +(\w+)", sections)[0], 16)
    at_pc = {int(address, 16) - text: int(number) for address, number in re.findall(r"(\w+) t at\.(\d+)", symbols)}
    command = [str(harness.EMU), str(code), *launch, "--trace-wave", "0", "--threads", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as emulator:
        steps = (int(match[1], 16) for line in emulator.stderr or () if (match := re.match(r"  0x(\w+) ", line)))
        trace = [at_pc[pc] for pc in itertools.islice(steps, LONGEST_TRACE) if pc in at_pc]
        emulator.kill()
    path: list[int] = []
    visits: dict[int, list[int]] = {}
    for number in trace:
        seen = visits.setdefault(number, [])
        # A turn is cut out if it runs nothing for the first time.
        if len(seen) >= TURNS and all(visits[other][0] < seen[-1] for other in path[seen[-1] :]):
            for _ in range(len(path) - seen[-1]):
                visits[path.pop()].pop()
        seen.append(len(path))
        path.append(number)
    return path[:LONGEST_PATH]


def weakened(line: str, assembly: str, target: str) -> tuple[str, str]:
    """With one wait state less, or each count one higher; as machine IR and as assembly."""
    name = judge.opcode(line)
    if name in ("V_NOP_e32", "S_WAITCNT_DEPCTR", "S_WAITCNT_VSCNT") or (name == "S_NOP" and not judge.immediate(line)):
        return "", ""
    value = judge.immediate(line) - (name == "S_NOP")
    for mask in judge.fields_of(line, target).values():
        if value & mask != mask:
            value = value & ~mask | ((value | ~mask) + 1) & mask
    return f"{name} {value}", f"\t{assembly.split()[0]} {value}"


def examine(subject: Subject, options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, str]]:
    """For each mutant, a verdict and where it is."""
    listing, target, launch = Listing.of(subject), subject.target, subject.launch(folder)
    labels = {number: f"at.{number}:\n{listing.lines[at]}" for number, at in enumerate(listing.places)}
    original = listing.assemble(target, subject.flags, folder / "original", labels)
    result = harness.run(original, *launch, "--threads", 1)
    if result.report_bytes is None or result.outcome not in ("clean", "diagnosed"):
        raise Unusable("it does not run")
    if findings := [finding for finding in result.findings if finding["kind"] in KINDS]:
        if all(map(reasons.compiler_bug, findings)):
            raise Unusable(f"it has a compiler bug: {reasons.compiler_bug(findings[0])}")
        yield "unchanged, and REPORTED", f"{subject.name}\n{result.stderr}"
        return

    path = path_of(original, launch)
    sites = sorted({number for number in path if judge.is_padding(listing.mir[number])})
    sites = sorted(random.Random(subject.name).sample(sites, min(len(sites), options.each)))
    edits = [
        weakened(listing.mir[at], listing.lines[listing.places[at]], target) if options.weaken else ("", "")
        for at in sites
    ]
    alone = {number: judge.standing_alone(listing.mir[number]) for number in set(path)}
    mutants = [{**alone, site: edit[0]} for site, edit in zip(sites, edits, strict=True)]
    features = "-xnack" if target.startswith("gfx9") else "+wavefrontsize64" * ("-mwavefrontsize64" in subject.flags)
    paths = [[mir[number] for number in path if mir[number]] for mir in (alone, *mutants)]
    usual, *added = judge.additions(paths, target, features)

    for site, edit, lines, additions in zip(sites, edits, paths[1:], added, strict=True):
        result = harness.run(
            listing.assemble(target, subject.flags, folder / "mutant", {site: edit[1]}), *launch, "--threads", 1
        )
        findings = [finding for finding in result.findings if finding["kind"] in KINDS]
        mutant = reasons.Mutant(
            target, [listing.mir[number] for number in path], path.index(site), lines, additions - usual
        )
        is_needed = bool(mutant.additions) or mutant.precedes_deallocation()
        if is_needed and findings:
            verdict = AS_ERROR if any(finding["severity"] == "error" for finding in findings) else AS_WARNING
        elif is_needed:
            verdict = reasons.why_only_llvm_needs(mutant) or MISSED
        elif not findings:
            verdict = reasons.why_not_needed(mutant)
        elif all(finding["sites"][0]["wave"] or any(finding["sites"][0]["workgroup"]) for finding in findings):
            verdict = "reported on another wave's path, which LLVM was not asked about"
        elif len(path) == LONGEST_PATH:
            verdict = "reported past the end of the path that LLVM was asked about"
        else:
            verdict = FALSE_ALARM
        near = listing.lines[listing.places[max(site - 4, 0)] : listing.places[min(site + 5, len(listing.places) - 1)]]
        text = f"{subject.name}, without {listing.lines[listing.places[site]].strip()}; {mutant}"
        yield verdict, "\n".join([text, *near, result.stderr if findings else ""])


def run_target(target: str, options: argparse.Namespace) -> Counter[str]:
    """Takes a subject from each source in turn."""
    counts: Counter[str] = Counter()
    rounds = itertools.zip_longest(*(SOURCES[name](target) for name in options.sources or SOURCES))
    for subject in filter(None, itertools.chain.from_iterable(rounds)):
        if options.pattern not in subject.name:
            continue
        if counts.total() >= options.count:
            break
        try:
            with tempfile.TemporaryDirectory() as folder:
                for verdict, where in examine(subject, options, Path(folder)):
                    counts[verdict] += 1
                    if re.search("MISSED|REPORTED", verdict) or (options.show and options.show in verdict):
                        print(f"{target}: {verdict}: {where}", flush=True)
        except Unusable as reason:
            print(f"{target}: {subject.name} is left out: {reason}", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", default=harness.TARGETS)
    parser.add_argument("--count", type=int, default=450, help="mutants for each target, at least (%(default)s)")
    parser.add_argument("--each", type=int, default=12, help="mutants of one kernel, at most (%(default)s)")
    parser.add_argument("--source", dest="sources", action="append", choices=SOURCES, help="default: all")
    parser.add_argument("-k", dest="pattern", default="", help="only the kernels whose names hold this text")
    parser.add_argument("--weaken", action="store_true", help="shorten each nop or wait by one, where that leaves any")
    parser.add_argument("--show", metavar="TEXT", help="also print the mutants whose verdict holds this text")
    options = parser.parse_args()
    tallies = harness.in_parallel(lambda target: run_target(target, options), options.targets)

    def row(label: str, cells: list[object]) -> None:
        print(f"| {label} | " + " | ".join(map(str, cells)) + " |")

    row("mutants", [*options.targets])
    row("---", ["--:"] * len(tallies))
    row("all", [tally.total() for tally in tallies])
    for verdict in sorted({AS_ERROR, AS_WARNING, MISSED, FALSE_ALARM}.union(*tallies)):
        row(verdict, [tally[verdict] for tally in tallies])
    reported = [tally[AS_ERROR] + tally[AS_WARNING] for tally in tallies]
    shares = [count / max(count + tally[MISSED], 1) for count, tally in zip(reported, tallies, strict=True)]
    row("reported, of those needed", [f"{share:.1%}" for share in shares])
    restored = [
        sum(count for verdict, count in tally.items() if verdict.startswith(("needed", reasons.ONLY_LLVM)))
        for tally in tallies
    ]
    row(
        "reported, of all that LLVM puts back",
        [f"{count / max(of, 1):.1%}" for count, of in zip(reported, restored, strict=True)],
    )
    return int(min(shares) < 0.95 or any("REPORTED" in verdict for tally in tallies for verdict in tally))


if __name__ == "__main__":
    sys.exit(main())
