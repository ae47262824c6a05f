"""Builds the HIP programs in tests/hip, once, with the script that users are given."""

from collections.abc import Sequence
from pathlib import Path

from harness import CACHE, ROOT, compile_cached

SOURCES = ROOT / "tests/hip"
HIPCC = ROOT / "examples/hip/hipcc"


def compile_hip(source: str | Path, targets: Sequence[str], flags: Sequence[object] = (), cache: Path = CACHE) -> Path:
    command = [HIPCC, "-O2", "-gline-tables-only", f"--offload-arch={','.join(targets)}", *flags]
    return compile_cached(command, source, "program.hip", "", cache)


def scenarios() -> Path:
    """One program for most tests, with a wave64 and a wave32 target."""
    return compile_hip(SOURCES / "program.hip", ["gfx942", "gfx1201"], ["-O1"])
