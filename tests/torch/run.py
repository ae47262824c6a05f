#!/usr/bin/python3
"""Runs the tests of the layer over torch, and sees that pytest blames the right tests, with xdist and without."""

import argparse
import re
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("e2e", "triton")]

from harness import CACHE, CASES, Result, run  # noqa: E402
from triton_launches import torch_python  # noqa: E402


def pytest(python: Path, *words: object) -> Result:
    caches = {"TRITON_CACHE_DIR": str(CACHE / "triton-jit"), "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor")}
    command = [python, "-B", "-m", "pytest", "-q", "-rf", "-p", "no:cacheprovider", *words]
    return run("--target", "gfx942", "--", *command, env=caches, timeout=1200)


def blames_rightly(result: Result) -> bool:
    failed = set(re.findall(r"^FAILED \S*::(\S+)", result.stdout, re.M))
    named = {test.split("::")[1] for finding in result.findings for test in finding["tests"]}
    return len(failed) == 3 and failed == named and " passed" in result.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", default="2.10", metavar="VERSION")
    parser.add_argument("--triton", default="3.6", metavar="VERSION")
    options = parser.parse_args()
    python = torch_python(options.torch, options.triton)
    layer = pytest(python, Path(__file__).with_name("test_layer.py"))
    blames = [pytest(python, CASES / "torch/test_blame.py", "-n", workers) for workers in (0, 2)]
    failures = [layer] * bool(layer.status) + [result for result in blames if not blames_rightly(result)]
    for result in failures:
        print(f"FAILED\n{result.stdout[-6000:]}{result.stderr[-2000:]}")
    print(f"{3 - len(failures)} passed, {len(failures)} failed")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
