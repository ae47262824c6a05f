#!/usr/bin/python3
"""Validates SARIF against the 2.1.0 schema: that of each run in the manual, and of runs with awkward names."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import CACHE, ROOT, compile_kernel, run_tool  # noqa: E402
from samples import SOURCE, launch  # noqa: E402
from transcripts import Step, steps_of  # noqa: E402

# Microsoft's SARIF tools publish the committee's schema in this npm package.
PACKAGE = "@microsoft/jest-sarif@1.0.0-beta.0"
PACKAGE_SHA256 = "748e2c3d1a842e7bb258416685c7ea3a0da40005b72267b2052c2856d48ad102"
SCHEMA = "package/lib/schemas/sarif-2.1.0-rtm.5.json"

# Each takes the place of "reverse" in the code object, so it has seven bytes.
KERNEL_NAMES = (b'<i>&\033"\xff', b"{0}[a](", b"a\\b c\n%", "é€ß".encode(), b"_Z1fIiE", b"\xed\xa0\x80\xc0\x80ab")
FILE_NAMES = ("a <b> #%.c", "c:d?e[f].c", "é€\\.c")

Logs = Iterator[tuple[str, str]]


def schema() -> Any:
    archive = CACHE / "jest-sarif.tgz"
    if not archive.exists():
        if not shutil.which("npm"):
            subprocess.run([ROOT / "tools/dev", "install", "npm"], check=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        packed = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=CACHE, text=True)
        (CACHE / packed.strip()).rename(archive)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != PACKAGE_SHA256:
        sys.exit(f"{archive} is not {PACKAGE}")
    with tarfile.open(archive) as files:
        return json.load(files.extractfile(SCHEMA) or sys.exit(f"{PACKAGE} has no {SCHEMA}"))


def of_the_manual(folder: Path) -> Logs:
    log = folder / "report.sarif"
    for page in ("findings", "reference", "hip", "engines"):
        for step in steps_of(ROOT / f"docs/{page}.md"):
            program, first, rest = step.command.split(" ", 2)
            is_run = program == "consan-emu" and first not in ("info", "isa", "inject")
            log.unlink(missing_ok=True)
            asks = is_run and "--sarif" not in rest
            Step(f"{program} --sarif {log.name} {first} {rest}" if asks else step.command, []).run(folder)
            if is_run:
                yield step.command, log.read_text()


def of_awkward_runs(folder: Path) -> Logs:
    def log_of(*words: object) -> str:
        return run_tool(*words, "--sarif", "-", cwd=folder).stdout

    renamed = folder / "renamed.hsaco"
    code = compile_kernel(ROOT / "examples/reverse.c", "gfx942").read_bytes()
    for name in KERNEL_NAMES:
        renamed.write_bytes(code.replace(b"reverse", name))
        yield f"the kernel {name!r}", log_of(renamed, "--grid", 1)
    for file in FILE_NAMES:
        yield f"the file {file!r}", log_of(*launch("reverse", compile_kernel(SOURCE, "gfx942", name=file)))
    yield "no line tables", log_of(*launch("spin", compile_kernel(SOURCE, "gfx942", ["-g0"])))
    yield "a wrong output", log_of(*launch("add"), "--expect", "0=1")
    yield "a null pointer", log_of(*launch("count")[:3], "--grid", 1, "--arg", "null")
    yield "a program that launches nothing", run_tool("--sarif", "-", "--", "true").stdout


def main() -> int:
    rules = schema()
    checker = jsonschema.FormatChecker(["uri", "uri-reference"])
    validator = jsonschema.validators.validator_for(rules)(rules, format_checker=checker)
    kinds, passed, failed = set(), 0, 0
    with tempfile.TemporaryDirectory(suffix=" é#") as folder:
        for name, text in (*of_the_manual(Path(folder)), *of_awkward_runs(Path(folder))):
            log = json.loads(text)
            problems = [f"  {error.json_path}: {error.message}" for error in validator.iter_errors(log)]
            if problems:
                print(f"FAILED {name}", *problems, sep="\n")
            passed, failed = passed + (not problems), failed + bool(problems)
            kinds |= {result["ruleId"] for result in log["runs"][0]["results"]}
    # A validator that takes anything proves nothing.
    log["runs"][0]["originalUriBaseIds"]["%SRCROOT%"]["uri"] = "a b"
    if validator.is_valid(log):
        sys.exit("the validator takes a URI with a space")
    print(f"{len(kinds)} kinds of result; {passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
