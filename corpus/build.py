#!/usr/bin/python3
"""Compiles the corpus, and writes FOLDER/WORKLOAD-TARGET.json: a launch file that holds its expected output."""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))
from harness import TARGETS, in_parallel, run_tool
from workloads import WORKLOADS, launch_of


def build(folder: Path, name: str, target: str) -> bool:
    """False if the launch, which is run once, is not clean."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = launch_of(name, target).flags(Path(scratch))
        result = run_tool(*flags, "--save-launch", folder / f"{name}-{target}.json")
    if result.status:
        print(f"{name} on {target}:\n{result.stderr}", file=sys.stderr)
    return not result.status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="default: all")
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    pairs = itertools.product(options.workload or WORKLOADS, options.target or TARGETS)
    return int(not all(in_parallel(lambda pair: build(options.folder, *pair), pairs)))


if __name__ == "__main__":
    sys.exit(main())
