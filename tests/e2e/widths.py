"""Runs a launch at each width of the host's vectors, and insists on the same bytes from all.

A host with AVX-512 has two widths. CONSAN_PORTABLE_EMU names a build for any CPU as one more.
"""

import os
from pathlib import Path

from harness import EMU, Result, run

WIDTHS: dict[str, tuple[Path, dict[str, str]]] = {}  # besides the host's own
if "avx512f" in Path("/proc/cpuinfo").read_text():
    WIDTHS["AVX2"] = EMU, {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F"}
if portable := os.environ.get("CONSAN_PORTABLE_EMU"):
    WIDTHS["portable"] = Path(portable).resolve(), {}


def run_at_every_width(*arguments: object, saved: Path | None = None) -> Result:
    """`saved` is a file that the launch writes."""
    first = run(*arguments)
    output = saved.read_bytes() if saved and not first.status else b""
    for name, (tool, env) in WIDTHS.items():
        other = run(*arguments, tool=tool, env=env)
        if saved and output and (again := saved.read_bytes()) != output:
            at = next(i for i, (a, b) in enumerate(zip(output, again, strict=True)) if a != b) // 4 * 4
            raise AssertionError(f"{name} has {again[at : at + 4].hex()} at byte {at}, not {output[at : at + 4].hex()}")
        if (other.status, other.report_bytes) != (first.status, first.report_bytes):
            raise AssertionError(f"the {name} report differs:\n{first.stderr}\n{other.stderr}")
    return first
