"""Runs the ```console blocks of a page, and holds each command's output against what the page shows.

The lines under a `$ ` command must appear in its output, in order. `...` stands for any text.
"""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import EMU, ROOT
from hip_programs import HIP_FLAGS


@dataclass
class Step:
    command: str
    shown: list[str]

    def run(self, folder: Path, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
        if not (folder / "examples").exists():
            (folder / "examples").symlink_to(ROOT / "examples")
        environment = {**os.environ, "PATH": f"{EMU.parent}:{os.environ['PATH']}", "NO_COLOR": "1", **(env or {})}
        flags = HIP_FLAGS if self.command.startswith("examples/hip/hipcc") else []
        words = ["bash", "-c", " ".join(["exec 2>&1;", self.command, *flags])]
        return subprocess.run(words, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=False)

    def problem(self, done: subprocess.CompletedProcess[str]) -> str:
        """Empty if the output is as shown. A command that shows none must succeed."""
        lines = iter(done.stdout.splitlines())
        patterns = (".*".join(map(re.escape, line.split("..."))) for line in self.shown if line not in ("", "..."))
        is_shown = all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)
        is_sound = "Sanitizer:" not in done.stdout and done.returncode >= 0 and (self.shown or not done.returncode)
        return "" if is_shown and is_sound else f"$ {self.command}\n{done.stdout}\n"


def steps_of(page: Path) -> list[Step]:
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S)
    parts = (part for block in blocks for part in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:])
    return [Step(part.splitlines()[0], part.splitlines()[1:]) for part in parts]
