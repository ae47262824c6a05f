"""Times whole processes, after one run of each that checks its result and takes its peak memory."""

import functools
import hashlib
import itertools
import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import EMU
from launches import Launch
from subjects import SUBJECTS, WAVE32, WAVE64, buffer_bytes, number, oclgrind_script
from triton_launches import CACHE

MOST_RUNS, REPEAT_SECONDS, MOST_SECONDS = 9, 0.6, 120
OCLGRIND_TIMES = CACHE / "oclgrind-times.json"


class Failure(Exception):
    """A run that was not clean, or not right, so that its time means nothing."""


@dataclass
class Measurement:
    seconds: float
    peak_bytes: int
    buffer_bytes: int = 0
    instructions: int = 0
    output_hash: str = ""
    stderr: str = ""


@dataclass(eq=False)
class Stopwatch:
    folder: Path
    uses_cpu_time: bool = False
    reuses_oclgrind: bool = False
    measured: dict[tuple[object, ...], Measurement] = field(default_factory=dict)

    def once(self, command: Sequence[object]) -> tuple[float, str]:
        """The seconds, and what it printed."""
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = usage.ru_utime + usage.ru_stime if self.uses_cpu_time else time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            log.seek(0)
            text = log.read()
        if process.returncode:
            raise Failure(f"exit {process.returncode} from {' '.join(map(str, command))}\n{text[:1500]}")
        return seconds, text

    def best(self, command: Sequence[object], checking: Sequence[object] = ()) -> Measurement:
        """GNU time takes the memory, since a child of this process would start with this process's peak."""
        peak = self.folder / "peak"
        first, text = self.once(["timeout", MOST_SECONDS, "time", "-f", "%M", "-o", peak, *command, *checking])
        times = [first]
        while len(times) < MOST_RUNS and (sum(times) < REPEAT_SECONDS or (len(times) == 1 and first < 3)):
            times.append(self.once(command)[0])
        return Measurement(min(times), 1024 * int(peak.read_text()), stderr=text)

    @functools.cache  # noqa: B019
    def prepared(self, name: str, target: str, scale: int) -> tuple[list[str], list[str], int, int]:
        """The flags that run it, those that check it, the output's number, and the size of the buffers."""
        launch: Launch = {**SUBJECTS, "number": number}[name](target, scale)
        folder = self.folder / f"{name}-{target}-{scale}"
        folder.mkdir(parents=True, exist_ok=True)
        plain = launch.flags(folder, checked=False)
        return plain, launch.flags(folder)[len(plain) :], min(launch.expected), buffer_bytes(launch)

    def run(self, name: str, target: str, *flags: str, threads: int = 1, scale: int = 1) -> Measurement:
        key = (name, target, flags, threads, scale)
        if key not in self.measured:
            plain, checks, output, size = self.prepared(name, target, scale)
            report, saved = self.folder / "report.json", self.folder / "output"
            checks = [*checks, "--json", str(report), *["--save", f"{output}={saved}"] * (scale == 1)]
            result = self.best([EMU, *plain, *flags, "--threads", threads], checks)
            dispatches: list[dict[str, Any]] = json.loads(report.read_text())["dispatches"]
            result.instructions = sum(dispatch["instructions"] for dispatch in dispatches)
            result.buffer_bytes = size
            result.output_hash = hashlib.sha256(saved.read_bytes()).hexdigest() if scale == 1 else ""
            self.measured[key] = result
        return self.measured[key]

    def show(self, names: Sequence[str]) -> None:
        for name, target in itertools.product(names, (WAVE32, WAVE64)):
            print(shlex.join([str(EMU), *self.prepared(name, target, 1)[0], "--threads", "1"]))

    @functools.cache  # noqa: B019
    def oclgrind_seconds(self, name: str) -> float:
        times: dict[str, float] = json.loads(OCLGRIND_TIMES.read_text()) if OCLGRIND_TIMES.exists() else {}
        if not (self.reuses_oclgrind and name in times):
            script = self.folder / f"{name}.sim"
            script.write_text(oclgrind_script(name))
            times[name], text = self.once(["oclgrind-kernel", "--num-threads", 1, "--data-races", script])
            if text.strip():
                raise Failure(f"Oclgrind on {name}: {text[:1500]}")
            OCLGRIND_TIMES.parent.mkdir(parents=True, exist_ok=True)
            OCLGRIND_TIMES.write_text(json.dumps(times))
        return times[name]
