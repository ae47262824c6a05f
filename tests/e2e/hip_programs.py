"""Builds the HIP programs in tests/hip, once, with the script that users are given."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness import EMU, ROOT, compile_cached

SOURCES = ROOT / "tests/hip"
HIPCC = ROOT / "examples/hip/hipcc"


def _sanitizer_flags() -> list[str]:
    """A program must bring the runtime that a sanitized library needs."""
    listing = EMU.parent / "meson-info/intro-buildoptions.json"
    options = json.loads(listing.read_text()) if listing.exists() else []
    wanted = [o["value"] for o in options if o["name"] == "b_sanitize" and o["value"] not in ("none", [])]
    return [f"-fsanitize={wanted[0]}", "-fno-sanitize=function"] if wanted else []


SANITIZER_FLAGS = _sanitizer_flags()
HIP_FLAGS = [word for flag in SANITIZER_FLAGS for word in ("-Xarch_host", flag)]
HIP_FLAGS += [f"-fsanitize-ignorelist={SOURCES / 'uninstrumented.txt'}"] * bool(SANITIZER_FLAGS)


def compile_hip(source: str | Path, targets: Sequence[str], flags: Sequence[object] = ()) -> Path:
    command = [HIPCC, "-O2", "-gline-tables-only", f"--offload-arch={','.join(targets)}", *HIP_FLAGS, *flags]
    return compile_cached(command, source, "program.hip", "")


def scenarios() -> Path:
    """One program for most tests, with a wave64 and a wave32 target."""
    return compile_hip(SOURCES / "program.hip", ["gfx942", "gfx1201"], ["-O1"])
