#!/usr/bin/python3
"""Runs the libFuzzer targets under ASan and UBSan. What they learn and find stays in build-fuzz/ for the next run."""

import argparse
import os
import re
import subprocess
import sys

from seeds import SEEDS, harness, with_every_argument

BUILD = harness.ROOT / "build-fuzz"
FUZZER = BUILD / "tests/fuzz-parsers"


def build() -> None:
    setup = ["meson", "setup", str(BUILD), "-Db_sanitize=address,undefined", "-Db_lundef=false", "-Doptimization=1"]
    setup += ["-Dc_args=-gline-tables-only -fsanitize=fuzzer-no-link", "-Dtests=enabled", "-Dfuzzers=true"]
    if not (BUILD / "build.ninja").exists():
        subprocess.run(setup, cwd=harness.ROOT, env={**os.environ, "CC": "clang-22"}, check=True)
    subprocess.run(["ninja", "-C", BUILD, FUZZER.relative_to(BUILD)], check=True)


def fuzz(target: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    settings = {"FUZZ_TARGET": target, "FUZZ_KERNEL": str(with_every_argument())}
    settings |= {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    # A size that is within the limits may still be too large for this machine, which must be an error like any other.
    settings |= {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=512:quarantine_size_mb=16"}
    command = [
        str(FUZZER),
        str(corpus),
        f"-max_total_time={seconds}",
        "-timeout=60",
        f"-artifact_prefix={BUILD}/{target}-",
    ]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, errors="replace")
    if done.returncode:
        print(*(line for line in done.stderr.splitlines()[-100:] if line[:1] != "#"), sep="\n")
        print(
            f"{target}: FAILED. To see it again:",
            *(f"{name}={value}" for name, value in settings.items()),
            FUZZER,
            "FILE",
        )
    else:
        runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr)[-1]
        print(f"{target}: {runs} inputs reached {edges} edges, and nothing went wrong", flush=True)
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(SEEDS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")
    build()
    return int(not all(harness.in_parallel(lambda target: fuzz(target, options.seconds), options.targets or SEEDS)))


if __name__ == "__main__":
    sys.exit(main())
