"""Times whole processes, after one run of each that checks its result and one that takes its peak memory."""

import functools
import hashlib
import itertools
import json
import mmap
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import EMU, ROOT
from launches import Launch
from subjects import HERE, LAUNCHES, PROGRAMS, WAVE32, WAVE64, buffer_bytes, oclgrind_script, program
from triton_launches import CACHE

FEWEST_RUNS, MOST_RUNS, SECONDS_EACH, MOST_SECONDS = 3, 15, 1, 300
RELEASE, RELEASE_COMMIT = "0.1.0", "c7e235a"


class Failure(Exception):
    """A run that was not clean, or not right, so that its time means nothing."""


@dataclass
class Measurement:
    command: Sequence[object]
    times: list[float]
    peak_bytes: int = 0
    serial_share: float | None = None  # a program does not tell
    buffer_bytes: int = 0
    instructions: int = 0
    output_hash: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def runs(self) -> int:
        return max(FEWEST_RUNS, min(MOST_RUNS, int(SECONDS_EACH / self.times[0])))


def reclaim_memory(size: int) -> None:
    """A virtual machine hands idle memory back to its host, and whoever touches it next pays to get it again. That
    would depend on a command's place in the order, and not on the command."""
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, size, mmap.PAGESIZE)))


@functools.cache
def released_tool() -> Path:
    source = CACHE / f"release-{RELEASE}"
    tool = source / "build/consan-emu"
    if not (source / "build/build.ninja").exists():
        source.mkdir(parents=True, exist_ok=True)
        files = subprocess.run(["git", "-C", ROOT, "archive", RELEASE_COMMIT], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", source], input=files.stdout, check=True)
        subprocess.run(["meson", "setup", "build"], cwd=source, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "-C", tool.parent], stdout=subprocess.DEVNULL, check=True)
    return tool


@dataclass(eq=False)
class Stopwatch:
    folder: Path
    uses_cpu_time: bool = False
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

    def once_with_peak(self, command: Sequence[object]) -> tuple[float, str, int]:
        """GNU time takes the memory, since a child of this process would start with this process's peak."""
        peak = self.folder / "peak"
        return *self.once(["time", "-f", "%M", "-o", peak, *command]), 1024 * int(peak.read_text())

    def first_runs(self, tool: Path, command: Sequence[object], checking: Sequence[object]) -> Measurement:
        limited = ["timeout", MOST_SECONDS, tool]
        _, text = self.once([*limited, *checking, *command])
        seconds, _, peak = self.once_with_peak([*limited, *command])  # the expected output would count as memory
        share = re.search(r"serial share ([\d.]+)%", text)
        serial_share = float(share[1]) / 100 if share else None
        return Measurement([tool, *command], [seconds], peak, serial_share)

    @functools.cache  # noqa: B019
    def prepared(self, name: str, target: str, scale: int) -> tuple[list[str], list[str], int]:
        """The flags that run it, those that check it, and the size of its buffers."""
        if name not in LAUNCHES:  # the sort has its keys on the host, and three times on the device
            return ["--target", target, "--", *program(name, scale)], [], 16 * PROGRAMS.get(name, 0) * scale
        launch: Launch = LAUNCHES[name](target, scale)
        folder = self.folder / f"{name}-{target}-{scale}"
        folder.mkdir(parents=True, exist_ok=True)
        plain = launch.flags(folder, checked=False)
        saving = ["--save", f"{min(launch.expected)}={self.folder / 'output'}"] * (scale == 1)
        return plain, [*launch.flags(folder)[len(plain) :], *saving, "--timing"], buffer_bytes(launch)

    def run(
        self, name: str, target: str, *flags: str, threads: int = 1, scale: int = 1, tool: Path = EMU
    ) -> Measurement:
        key = (name, target, flags, threads, scale, tool)
        if key not in self.measured:
            plain, checks, size = self.prepared(name, target, scale)
            report, saved = self.folder / "report.json", self.folder / "output"
            saved.write_bytes(b"")
            result = self.first_runs(tool, [*flags, "--threads", threads, *plain], [*checks, "--json", report])
            dispatches: list[dict[str, Any]] = json.loads(report.read_text())["dispatches"]
            result.instructions = sum(dispatch["instructions"] for dispatch in dispatches)
            result.buffer_bytes = size
            result.output_hash = hashlib.sha256(saved.read_bytes() + report.read_bytes()).hexdigest()
            self.measured[key] = result
        return self.measured[key]

    def other(self, *command: object) -> Measurement:
        """A program that prints nothing when all is well."""
        if command not in self.measured:
            seconds, text, peak = self.once_with_peak(command)
            if text.strip():
                raise Failure(f"{command[0]}: {text[:1500]}")
            self.measured[command] = Measurement(command, [seconds], peak)
        return self.measured[command]

    def twice_at_once(self, single: Measurement) -> Measurement:
        """Each on a core of its own. Cores that a host shares out do not give twice the speed of one."""
        tool, *words = map(str, single.command)
        cores = sorted(os.sched_getaffinity(0))
        first, second = (shlex.join(["taskset", "-c", str(cores[at]), tool, "--quiet", *words]) for at in (0, -1))
        return self.other("sh", "-c", f"{first} & {second} && wait $!")

    def oclgrind(self, name: str) -> Measurement:
        script = self.folder / f"{name}.sim"
        script.write_text(oclgrind_script(name))
        return self.other("oclgrind-kernel", "--num-threads", 1, "--data-races", script)

    def peak_flops(self) -> float:
        binary, billions = self.folder / "peak-flops", 20
        if not binary.exists():
            self.once(["cc", "-O2", "-march=native", "-ffp-contract=fast", "-o", binary, HERE / "peak.c"])
        return billions * 1e9 / self.other(binary, billions).seconds

    def repeat_all(self) -> None:
        """Each command's runs are spread evenly over the turns, since a shared machine is slow for seconds on end."""
        for turn in range(2, MOST_RUNS + 1):
            for result in self.measured.values():
                if len(result.times) < 1 + (result.runs - 1) * turn // MOST_RUNS:
                    reclaim_memory(2 * result.peak_bytes)
                    result.times.append(self.once(result.command)[0])

    def show(self, names: Sequence[str]) -> None:
        for name, target in itertools.product(names, (WAVE32, WAVE64)):
            print(shlex.join([str(EMU), "--threads", "1", *self.prepared(name, target, 1)[0]]))
