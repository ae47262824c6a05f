"""The code that is mutated: the cases, the corpus, the fuzzer's functions, piglit's tests and Triton's kernels."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[1] / name) for name in ("e2e", "fuzz", "piglit", "triton"))
sys.path.append(str(Path(__file__).resolve().parents[2] / "corpus"))

import fuzz
import generate
import harness
import numpy as np
import suite
import triton_launches
import workloads

LEVELS = ("-O2", "-O3", "-O1", "-O0", "-Os")
SAVE_IR = "import kernels, sys; print(kernels.build(*sys.argv[1:]).asm['llir'])"


@dataclass
class Subject:
    name: str
    target: str
    source: Callable[[], Path | str]  # text is C
    flags: list[str]
    launch: Callable[[Path], list[str]]  # given a folder for its files

    def compile(self, *flags: str) -> str:
        command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-nogpulib", "-w", "-S", *flags]
        return harness.compile_cached([*command, *self.flags], self.source(), "kernel.c", ".out.s").read_text()


def cases(target: str) -> Iterator[Subject]:
    for number, case in enumerate(sorted(harness.CASES.glob("*/*.c"))):
        text = case.read_text()
        header = dict(re.findall(r"^// ([a-z-]+): (.*)$", text, re.MULTILINE))
        if header.get("good") == "clean" and target in header.get("targets", target).split():
            flags = [
                *header.get("cflags", LEVELS[number % 5]).split(),
                "-ffreestanding",
                f"-I{harness.CASES}",
                "-DBUG=0",
            ]
            launch = shlex.split(header["run"])
            yield Subject(case.stem, target, case.resolve, flags, lambda _, launch=launch: launch)  # type: ignore[misc]


def corpus(target: str) -> Iterator[Subject]:
    def subject(name: str) -> Subject:
        def launch(folder: Path) -> list[str]:
            flags = workloads.WORKLOADS[name](folder).flags(folder, checked=False)[1:]
            return [*flags, "--kernel", name, "--block", str(workloads.BLOCK)]

        source = harness.ROOT / "corpus" / (workloads.SOURCES.get(name, name) + ".c")
        return Subject(name, target, source.resolve, ["-O2", "-ffreestanding", f"-I{harness.CASES}"], launch)

    return map(subject, workloads.WORKLOADS)


def fuzzed(target: str) -> Iterator[Subject]:
    def launch(folder: Path) -> list[str]:
        np.save(folder / "inputs.npy", generate.inputs())
        size = generate.GROUPS * generate.BLOCK * 64
        arguments = [f"@{folder}/inputs.npy", f"{size}xu64", f"{size * generate.CELL_WORDS}xu64", "u32=0"]
        return [
            "--grid",
            "1",
            "--block",
            str(generate.BLOCK),
            *(word for text in arguments for word in ("--arg", text)),
        ]

    def subject(seed: int) -> Subject:
        wave = ["-mwavefrontsize64"] if target in ("gfx1100", "gfx1201") and seed % 3 == 2 else []
        flags = [*fuzz.C_FLAGS, LEVELS[seed % 5], *wave]
        return Subject(f"fuzz {seed}", target, lambda: generate.source([generate.generate(seed)]), flags, launch)

    return map(subject, range(harness.TARGETS.index(target) * 1000, 10000))


def piglit(target: str) -> Iterator[Subject]:
    def subject(program: suite.Program, level: str) -> Subject:
        flags = [level, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", harness.LIBCLC, *program.flags]
        return Subject(program.name, target, program.source.resolve, flags, program.cases[-1].launch)

    programs = [program for program in suite.programs() if not program.needs_images]
    order = np.random.default_rng(harness.TARGETS.index(target)).permutation(len(programs))
    return (subject(programs[at], LEVELS[number % 3]) for number, at in enumerate(order))


def triton(target: str) -> Iterator[Subject]:
    """Triton's LLVM IR goes through clang 22's back end, since only that can show its machine IR."""

    def subject(name: str) -> Subject:
        stem = triton_launches.COMPILED / target / name

        def source() -> Path:
            if not stem.with_suffix(".ll").exists():
                command = [str(triton_launches.CACHE / "triton/bin/python"), "-B", "-c", SAVE_IR, target, name]
                text = subprocess.check_output(command, cwd=triton_launches.SOURCE.parent, text=True)
                stem.with_suffix(".ll").write_text(text)
            return stem.with_suffix(".ll")

        def launch(folder: Path) -> list[str]:
            about = json.loads(stem.with_suffix(".json").read_text())
            flags = triton_launches.launch_of(f"{target}/{name}").flags(folder, checked=False)[1:]
            return [*flags, "--lds", str(about["shared"]), "--block", str(about["num_warps"] * about["warp_size"])]

        return Subject(f"triton {name}", target, source, ["-O3", "-Xclang", "-disable-llvm-passes"], launch)

    for number, name in enumerate(name for name in triton_launches.LAUNCHES if "nobarrier" not in name):
        name += "_buf" * (number % 2)
        triton_launches.compile_kernels([f"{target}/{name}"])
        if (triton_launches.COMPILED / target / f"{name}.hsaco").exists():
            yield subject(name)


SOURCES = {source.__name__: source for source in (cases, corpus, fuzzed, piglit, triton)}
