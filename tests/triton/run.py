#!/usr/bin/python3
"""Runs kernels that Triton compiled, with the default checks on, and compares each result with NumPy's.

Each kernel is compiled with global_* addressing, and as NAME_buf with buffer_*.
"""

import argparse
import fnmatch
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import CORES, TARGETS, in_parallel, run
from triton_launches import COMPILED, LAUNCHES, compile_kernels, launch_of

# The faults that are really in these kernels; docs/triton-kernels.md explains each. They must be reported.
KNOWN_FINDINGS = {
    "*/splitk_lock_nobarrier*": "race/no-sync",
    "gfx950/matmul_fp8": "hazard",
    **dict.fromkeys(("gfx1100/matmul", "gfx1100/matmul_bf16", "gfx1100/matmul_f32"), "race/in-flight"),
    **dict.fromkeys(("gfx1030/matmul", "gfx1030/matmul_f32"), "race/in-flight"),
    "gfx1030/splitk_lock_nobarrier*": "race/lost-update",
}


def judge(stem: str, flags: list[str]) -> tuple[str, list[str]]:
    """The verdict, and the findings."""
    if (COMPILED / f"{stem}.error").exists():
        return "does not compile", []
    with tempfile.TemporaryDirectory() as folder:
        result = run(*launch_of(stem).flags(Path(folder)), *flags)
    known = {label for pattern, label in KNOWN_FINDINGS.items() if fnmatch.fnmatch(stem, pattern)}
    if result.report_bytes is None or result.outcome not in ("clean", "diagnosed", "wrong-output"):
        verdict = "FAILED to finish"
    elif {*result.errors, *result.warnings} != known:
        verdict = "FAILED: other findings than the known ones"
    elif result.report["output"] == "correct":
        verdict = "right"
    else:
        verdict = "spoilt by its race" if stem.split("/")[1].startswith("splitk_lock_nobarrier") else "FAILED: wrong"
    if verdict.startswith("FAILED"):
        print(f"{stem}: {verdict}\n{result.stderr[:2000]}", flush=True)
    return verdict, sorted({*result.errors, *result.warnings}) if result.report_bytes else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to consan-emu.", allow_abbrev=False)
    parser.add_argument("-k", dest="patterns", action="append", metavar="GLOB", help="only these, as 'gfx950/matmul*'")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="also write each launch as NAME-TARGET.json")
    options, flags = parser.parse_known_args()
    stems = [f"{target}/{name}{form}" for target in TARGETS for name in LAUNCHES for form in ("", "_buf")]
    stems = [stem for stem in stems if any(fnmatch.fnmatch(stem, glob) for glob in options.patterns or ["*"])]
    if not stems:
        parser.error("no kernel matches")
    compile_kernels(stems[:1])  # installs Triton
    in_parallel(compile_kernels, [stems[first::CORES] for first in range(CORES)])
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)

    def saving(stem: str) -> list[str]:
        return ["--save-launch", f"{options.save}/{'-'.join(stem.split('/')[::-1])}.json"] if options.save else []

    results = dict(zip(stems, in_parallel(lambda stem: judge(stem, flags + saving(stem)), stems), strict=True))
    for stem, (verdict, findings) in results.items():
        if findings or verdict != "right":
            print(f"{stem:36} {verdict:20} {' '.join(findings)}")
    verdicts = Counter(verdict for verdict, _ in results.values())
    print(f"{len(stems)} kernels:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int(any(verdict.startswith("FAILED") for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
