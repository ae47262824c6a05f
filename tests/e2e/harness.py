"""What the end-to-end tests share: compile a kernel once, run the tool, read its report.

    code = compile_kernel('#include "gpu.h"\\nKERNEL k(GLOBAL int *out) { out[TID] = 1; }', "gfx942")
    result = run(code, "--grid", 1, "--arg", "256xi32")
    result.status, result.outcome, result.errors, result.report, result.stdout, result.stderr

CONSAN_EMU names the tool. Compiled files are kept beside it, or in CONSAN_KERNEL_CACHE.
"""

import fcntl
import functools
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/cases"  # holds gpu.h, which every kernel may include
EMU = Path(os.environ.get("CONSAN_EMU", ROOT / "build/consan-emu")).resolve()
CACHE = Path(os.environ.get("CONSAN_KERNEL_CACHE", EMU.parent / "kernel-cache")).resolve()
TARGETS = ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250", "gfx90a", "gfx1030")
EXIT_STATUS = {"clean": 0, "diagnosed": 1, "hang": 3, "fault": 4, "wrong-output": 5, "timeout": 6, "unsupported": 7}
CORES = len(os.sched_getaffinity(0))

LIBCLC = "/usr/lib/clc/amdgcn-amd-amdhsa.bc"
SOURCE_FLAGS = ("-O2", "-gline-tables-only", f"-I{CASES}")
FLAGS_BY_SUFFIX = {
    ".c": (*SOURCE_FLAGS, "-ffreestanding"),
    ".cpp": (*SOURCE_FLAGS, "-ffreestanding"),
    ".cl": (*SOURCE_FLAGS, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC),
    ".ll": ("-O2",),
}

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class CompileError(Exception):
    """The compiler refused a test's source."""


def in_parallel(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


@functools.cache
def _identity(program: str) -> str:
    path = Path(shutil.which(program) or program).resolve()
    return f"{path} {path.stat().st_mtime_ns}"


def _is_fresh(output: Path, folder: Path) -> bool:
    """Whether no header that the compiler read has changed since."""
    if not output.exists():
        return False
    rule = output.parent / "headers.d"
    words = rule.read_text().replace("\\\n", " ").replace("\\ ", "\0").split() if rule.exists() else []
    paths = [folder / word.replace("\0", " ") for word in words if not word.endswith(":")]
    return all(path.exists() and path.stat().st_mtime <= output.stat().st_mtime for path in paths)


def compile_cached(
    command: Sequence[object], source: str | Path, name: str, output_suffix: str, cache: Path = CACHE
) -> Path:
    """Runs `COMMAND SOURCE -o OUTPUT`, for gcc or clang, unless that was done before. Text is saved as `name`.

    The result is shared: copy it before changing it or writing beside it.
    """
    words = [str(word) for word in command]
    is_file = isinstance(source, Path)
    content = [str(source.resolve()), source.read_bytes()] if isinstance(source, Path) else [name, source]
    entry = cache / hashlib.sha256(repr([_identity(words[0]), words, content, output_suffix]).encode()).hexdigest()[:24]
    path = Path(source).resolve() if is_file else entry / name
    output = entry / (path.stem + output_suffix)
    entry.mkdir(parents=True, exist_ok=True)
    with (entry / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_fresh(output, path.parent):
            return output
        if isinstance(source, str):
            path.write_text(source)
        partial = entry / "partial"
        headers = [] if path.suffix in (".s", ".ll", ".o") else ["-MMD", "-MF", str(entry / "headers.d")]
        words += [*headers, path.name, "-o", str(partial)]
        done = subprocess.run(words, cwd=path.parent, capture_output=True, text=True, check=False)
        if done.returncode:
            raise CompileError(f"in {path.parent}: {' '.join(words)}\n{done.stderr}")
        partial.rename(output)
    return output


def compile_kernel(source: str | Path, target: str, flags: Sequence[object] = (), name: str = "kernel.c") -> Path:
    """A linked code object; with -S in `flags` assembly, and with -c an unlinked object.

    `source` is a file, or text whose language the suffix of `name` gives: .c, .cpp, .cl, .ll, .s or .S.
    Source is built with -O2 and line tables, unless `flags` says otherwise.
    """
    suffix = source.suffix if isinstance(source, Path) else Path(name).suffix
    command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]
    command += ["-Wno-unused-command-line-argument", *FLAGS_BY_SUFFIX.get(suffix, ())]
    output_suffix = ".out.s" if "-S" in flags else ".o" if "-c" in flags else ".hsaco"
    return compile_cached([*command, *flags], source, name, output_suffix)


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    report_bytes: bytes | None = None

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        if self.report_bytes is None:
            raise AssertionError(f"no report; exit {self.status}: {self.stderr[-2000:]}")
        report: dict[str, Any] = json.loads(self.report_bytes)
        return report

    @property
    def outcome(self) -> str:
        return str(self.report["outcome"])

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.report["findings"])

    @property
    def pairs(self) -> list[dict[str, Any]]:
        """The findings before they were grouped."""
        return [{**finding, **pair} for finding in self.findings for pair in finding.get("pairs", [{}])]

    def _labels(self, severity: str) -> list[str]:
        chosen = (finding for finding in self.findings if finding["severity"] == severity)
        return ["/".join(filter(None, (finding["kind"], finding.get("cause")))) for finding in chosen]

    @property
    def errors(self) -> list[str]:
        """Each as "kind" or "kind/cause"."""
        return self._labels("error")

    @property
    def warnings(self) -> list[str]:
        return self._labels("warning")


def run_tool(
    *arguments: object,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
    tool: Path = EMU,
) -> Result:
    """Runs the tool with exactly these arguments. `env` adds to the environment."""
    done = subprocess.run(
        [tool, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )
    # A sanitizer exits with 1, as a finding does.
    if "Sanitizer:" in done.stderr or ": runtime error: " in done.stderr:
        raise AssertionError(done.stderr)
    return Result(done.returncode, done.stdout, done.stderr)


def run(
    *arguments: object,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
    tool: Path = EMU,
) -> Result:
    """Runs a kernel, a launch file or `-- PROGRAM`, and keeps the JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        at = arguments.index("--") if "--" in arguments else len(arguments)
        words = (*arguments[:at], "--json", report, *arguments[at:])
        result = run_tool(*words, cwd=cwd, env=env, timeout=timeout, tool=tool)
        result.report_bytes = report.read_bytes() if report.exists() else None
    # The tool lists what it ran whenever this is set; tests/run.py makes it the name of a file to gather that in.
    if (log := os.environ.get("CONSAN_LIST_EXECUTED")) and result.report_bytes:
        with open(log, "a") as file:
            print(*(name for one in result.report.get("dispatches", ()) for name in one.get("executed", ())), file=file)
    return result


class TestCase(unittest.TestCase):
    @functools.cached_property
    def folder(self) -> Path:
        """An empty folder that lasts as long as the test."""
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_outcome(self, result: Result, outcome: str, *errors: str) -> None:
        """The run ended so, with exactly these kinds of error, each "kind" or "kind/cause"."""
        wanted = (outcome, EXIT_STATUS[outcome], set(errors))
        self.assertEqual((result.outcome, result.status, set(result.errors)), wanted, result.stderr[-4000:])

    def assert_refused(self, result: Result, *words: str) -> None:
        """The tool took its input for bad, and its message holds each of these."""
        self.assertEqual(result.status, 2, result.stderr)
        for word in words:
            self.assertIn(word, result.stderr)
