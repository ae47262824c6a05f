"""Times whole processes, after one run of each that checks its result and one that takes its peak memory."""

import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import EMU
from launches import Launch
from subjects import PROGRAMS, SCATTER, SUBJECTS, WAVE32, WAVE64, buffer_bytes, number, oclgrind_script, program
from triton_launches import CACHE

PASSES, SECONDS_EACH, MOST_SECONDS = 20, 2.5, 60
OCLGRIND_TIMES = CACHE / "oclgrind-times.json"


class Failure(Exception):
    """A run that was not clean, or not right, so that its time means nothing."""


@dataclass
class Measurement:
    command: Sequence[object]
    seconds: float
    peak_bytes: int
    serial_share: float | None  # a program does not tell
    buffer_bytes: int = 0
    instructions: int = 0
    output_hash: str = ""
    copies: int = 1  # that run side by side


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

    def first_runs(self, command: Sequence[object], checking: Sequence[object]) -> Measurement:
        """GNU time takes the memory, since a child of this process would start with this process's peak."""
        peak = self.folder / "peak"
        watched = ["timeout", MOST_SECONDS, "time", "-f", "%M", "-o", peak, EMU]
        first, text = self.once([*watched, *checking, *command])
        second, _ = self.once([*watched, *command])  # the expected output would count as memory
        share = re.search(r"serial share ([\d.]+)%", text)
        serial_share = float(share[1]) / 100 if share else None
        return Measurement([EMU, *command], min(first, second), 1024 * int(peak.read_text()), serial_share)

    @functools.cache  # noqa: B019
    def prepared(self, name: str, target: str, scale: int) -> tuple[list[str], list[str], int]:
        """The flags that run it, those that check it, and the size of its buffers."""
        if name in PROGRAMS:  # the sort has its keys on the host, and three times on the device
            return ["--target", target, "--", *program(name, scale)], [], 16 * PROGRAMS[name] * scale
        launch: Launch = {**SUBJECTS, **SCATTER, "number": number}[name](target, scale)
        folder = self.folder / f"{name}-{target}-{scale}"
        folder.mkdir(parents=True, exist_ok=True)
        plain = launch.flags(folder, checked=False)
        saving = ["--save", f"{min(launch.expected)}={self.folder / 'output'}"] * (scale == 1)
        return plain, [*launch.flags(folder)[len(plain) :], *saving, "--timing"], buffer_bytes(launch)

    def run(self, name: str, target: str, *flags: str, threads: int = 1, scale: int = 1) -> Measurement:
        key = (name, target, flags, threads, scale)
        if key not in self.measured:
            plain, checks, size = self.prepared(name, target, scale)
            report, saved = self.folder / "report.json", self.folder / "output"
            saved.write_bytes(b"")
            result = self.first_runs([*flags, "--threads", threads, *plain], [*checks, "--json", report])
            dispatches: list[dict[str, Any]] = json.loads(report.read_text())["dispatches"]
            result.instructions = sum(dispatch["instructions"] for dispatch in dispatches)
            result.buffer_bytes = size
            result.output_hash = hashlib.sha256(saved.read_bytes() + report.read_bytes()).hexdigest()
            self.measured[key] = result
        return self.measured[key]

    def side_by_side(self, command: Sequence[object], copies: int) -> float:
        with ThreadPoolExecutor(copies) as threads:
            return max(seconds for seconds, _ in threads.map(self.once, [command] * copies))

    def pair(self, name: str, target: str) -> Measurement:
        """Two one-thread runs at once. They share nothing, so they show what the machine's second core is worth."""
        key = ("pair", name, target)
        if key not in self.measured:
            one = self.run(name, target)
            self.measured[key] = replace(one, seconds=self.side_by_side(one.command, 2), copies=2)
        return self.measured[key]

    def repeat_all(self) -> None:
        """In turns, since a shared machine is slow for seconds on end, which would spoil all runs of one command.

        Twice in a row, since a hypervisor takes back memory that has lain free, and the next run to need it pays.
        """
        for done in range(PASSES):
            for result in self.measured.values():
                if 2 * done * result.seconds < SECONDS_EACH:
                    times = [self.side_by_side(result.command, result.copies) for _ in range(2)]
                    result.seconds = min(result.seconds, *times)

    def show(self, names: Sequence[str]) -> None:
        for name, target in itertools.product(names, (WAVE32, WAVE64)):
            print(shlex.join([str(EMU), "--threads", "1", *self.prepared(name, target, 1)[0]]))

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
