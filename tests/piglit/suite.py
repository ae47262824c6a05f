"""piglit's OpenCL program tests, fetched from Debian: their kernels, launches and expected values.

    for program in programs():
        code = program.compile("gfx942")
        for case in program.cases:
            result, mismatch = case.run(code)

The files and what is compiled from them are kept under ~/.cache/consan-emu/piglit.
"""

import fcntl
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

__all__ = ["Case", "Program", "harness", "programs"]

HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "consan-emu/piglit"
FOLDERS = ("tests/cl/program/execute", "generated_tests/cl")
TYPES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "half": "f2", "float": "f4", "double": "f8"}
TYPES |= {"u" + name: "u" + code[1] for name, code in TYPES.items() if code[0] == "i"}
ARGUMENT = re.compile(r"(\d+)\s+(buffer\s+)?([a-z]+)(\d*)(?:\[(\d+)\])?\s+(.*?)(?:\s+tolerance\s+(\S+)(\s+ulp)?)?")
LARGEST_BLOCK = 256  # what clang allows an OpenCL kernel by default
ANY_VALUE = 1 << 24  # in ulp

# Where piglit expects a NaN or an infinity, its own comparison lets any number pass, and so these mistakes of its
# tables go unnoticed. For each: how many values the table has, which is wrong, and what C's Annex F says.
CORRECTIONS = {
    "fdiv 4.0, y": (12, 10, math.inf),  # 4 / 0
    "copysign float": (9, 5, 4),  # copysign(-4, NaN)
    "fmod float": (6, 5, 3),  # fmod(3, infinity)
    "pow float": (6, 5, 0),  # pow(2^31, -infinity)
    "tgamma float": (6, 3, math.inf),  # tgamma(0)
}

Section = dict[str, list[str]]


def fetch() -> Path:
    """Unpacks only the OpenCL tests: the whole package takes 2 GB."""
    files = HOME / "files"
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not files.exists():
            with tempfile.TemporaryDirectory(dir=HOME) as folder:
                patterns = " ".join(f"'*/{name}/*'" for name in FOLDERS)
                unpack = f"dpkg-deb --fsys-tarfile piglit_*.deb | tar -x --wildcards {patterns}"
                subprocess.run(f"apt-get download -qq piglit && {unpack}", shell=True, cwd=folder, check=True)
                shutil.move(next(Path(folder).glob("usr/lib/*/piglit")), files)
    return files


def number(word: str, kind: np.dtype) -> int | float:
    if kind.kind == "f":
        return float.fromhex(word) if "x" in word.lower() else float(word)
    return int(word, 8 if re.fullmatch(r"-?0\d+", word) else 0) % (1 << 8 * kind.itemsize)


@dataclass
class Argument:
    index: int
    is_buffer: bool
    values: np.ndarray  # [element, component], with the fourth component that a vector of three has in memory
    components: int
    is_local: bool  # the host gives only its size
    tolerance: float
    in_ulp: bool

    @staticmethod
    def parse(text: str) -> "Argument":
        match = ARGUMENT.fullmatch(text)
        if not match:
            raise ValueError(f"cannot read the argument {text}")
        index, buffer, name, width, length, listed, tolerance, ulp = match.groups()
        kind, components, count, words = np.dtype(TYPES[name]), int(width or 1), int(length or 1), listed.split()
        values = np.zeros((count, 4 if components == 3 else components), kind)
        is_local = words[0].lower() == "null"
        if words[0].lower() == "random":
            values[:] = np.random.default_rng(0).integers(1, 100, values.shape)
        elif not is_local:
            numbers = [number(word, kind) for word in words if word.lower() != "repeat"]
            with np.errstate(over="ignore"):
                given = np.array(numbers, kind if kind.kind == "f" else f"u{kind.itemsize}").view(kind)
            values[:, :components] = np.resize(given, (count, components))
        return Argument(int(index), bool(buffer), values, components, is_local, float(tolerance or 0), bool(ulp))

    def mismatch(self, raw: bytes) -> str | None:
        """What is wrong with a buffer that should hold these values."""
        wanted = self.values[:, : self.components]
        got = np.frombuffer(raw, wanted.dtype, self.values.size).reshape(self.values.shape)[:, : self.components]
        with np.errstate(invalid="ignore", over="ignore"):
            good = got == wanted
            if wanted.dtype.kind == "f":
                allowed = self.tolerance * (np.spacing(np.abs(wanted)).astype(float) if self.in_ulp else 1)
                good |= np.isnan(got) & np.isnan(wanted) | (np.abs(got.astype(float) - wanted) <= allowed)
                good |= self.in_ulp and self.tolerance >= ANY_VALUE
            elif self.tolerance:
                good |= np.abs(got.astype(float) - wanted) <= self.tolerance
        if good.all():
            return None
        at = int(np.flatnonzero(~good)[0])
        return f"argument {self.index}[{at}] is {got.flat[at]!r}, not {wanted.flat[at]!r}"


@dataclass
class Case:
    name: str
    settings: Section

    def setting(self, key: str, absent: str = "") -> str:
        return self.settings.get(key, [absent])[-1]

    def extents(self, key: str, absent: str = "") -> list[int]:
        return [int(word) for word in self.setting(key, absent).split()][: int(self.setting("dimensions", "1"))]

    def arguments(self, key: str) -> list[Argument]:
        return [Argument.parse(text) for text in self.settings.get(key, [])]

    def expected(self) -> list[Argument]:
        outputs = self.arguments("arg_out")
        if correction := CORRECTIONS.get(self.name.rstrip("12468")):
            count, index, value = correction
            outputs[0].values.reshape(count, -1)[index] = value
        return outputs

    def geometry(self) -> list[str]:
        size, block = self.extents("global_size", "1"), self.extents("local_size")
        if not block:
            for extent in size:
                room = LARGEST_BLOCK // int(np.prod(block))
                block.append(max(divisor for divisor in range(1, room + 1) if extent % divisor == 0))
        grid = [extent // part for extent, part in zip(size, block, strict=True)]
        options = {"--grid": grid, "--block": block, "--global-offset": self.extents("global_offset", "0 0 0")}
        return [word for name, values in options.items() for word in (name, ",".join(map(str, values)))]

    def launch(self, folder: Path) -> list[str]:
        """The options that run it. Its buffers are written to `folder`, and are saved there as N.out."""
        words = ["--quiet", "--kernel", self.setting("kernel_name"), *self.geometry()]
        inputs = {argument.index: argument for argument in self.arguments("arg_in")}
        outputs = {argument.index: argument for argument in self.arguments("arg_out")}
        for index, argument in sorted((outputs | inputs).items()):
            raw, file = argument.values.tobytes(), folder / f"{index}.bin"
            if argument.is_local:
                spec = f"lds={len(raw)}"
            elif not argument.is_buffer:
                spec = f"bytes={raw.hex()}"
            elif index in inputs:
                file.write_bytes(raw)
                spec = f"{len(raw)}xu8=@{file}"
            else:
                spec = f"{len(raw)}xu8=uninitialized"
            words += ["--arg", spec, *(["--save", f"{index}={folder}/{index}.out"] if index in outputs else [])]
        return words

    def run(self, code: Path, *options: object) -> tuple[harness.Result, str | None]:
        """The run, and why its output is not the expected one, if it is not."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            result = harness.run(code, *self.launch(folder), *options)
            if result.status not in (0, 1):
                return result, result.stderr.strip().partition("\n")[0] or f"exit status {result.status}"
            faults = (out.mismatch((folder / f"{out.index}.out").read_bytes()) for out in self.expected())
            return result, next(filter(None, faults), None)


@dataclass
class Program:
    name: str
    source: Path
    flags: list[str]
    needs_images: bool
    cases: list[Case]

    @staticmethod
    def read(path: Path) -> "Program":
        text = path.read_text(errors="replace")
        if path.suffix == ".cl":
            text = text.partition("/*!")[2].partition("!*/")[0]
        sections: list[Section] = []
        for line in re.sub(r"\\[ \t]*\n", " ", re.sub("#.*", "", text)).splitlines():
            key, _, value = (part.strip() for part in line.partition(":"))
            if key in ("[config]", "[test]"):
                sections.append({})
            elif value:
                sections[-1].setdefault(key, []).append(value)
        config, *tests = sections
        version = max(12, int(config.get("clc_version_min", ["0"])[0]))
        flags = [f"-cl-std=CL{version // 10}.{version % 10}", f"-D__OPENCL_C_VERSION__={version}0", "-w"]
        flags += ["-Wno-incompatible-pointer-types", *" ".join(config.get("build_options", [])).split(), "-x", "cl"]
        source = path.with_name(config.get("program_source_file", [path.name])[0])
        cases = [Case(test.get("name", [str(at)])[0], config | test) for at, test in enumerate(tests)]
        return Program(path.stem, source, flags, "need_image_support" in config, cases)

    def compile(self, target: str, *flags: str) -> Path:
        """Raises harness.CompileError."""
        command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-O2"]
        command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", harness.LIBCLC, *flags, *self.flags]
        return harness.compile_cached(command, self.source, "", ".hsaco", HOME / "kernels")


def programs() -> list[Program]:
    paths = (path for name in FOLDERS for path in sorted((fetch() / name).rglob("*")))
    found = (Program.read(path) for path in paths if path.suffix in (".cl", ".program_test"))
    return [program for program in found if program.cases]
