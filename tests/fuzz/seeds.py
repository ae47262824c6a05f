"""Well-formed inputs for the fuzzers to start from, made by the toolchain and by the tool itself."""

import io
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness

__all__ = ["SEEDS", "harness", "kernels", "with_every_argument"]

CASES = (
    "lds/reverse",
    "global/lock",
    "global/chain",
    "hang/grid_barrier",
    "memory/lds_overrun",
    "machine/direct_to_lds",
)
LAUNCH = ("--grid", 2, "--block", 64, "--max-instructions", 20000)
EVERY_ARGUMENT = """typedef struct { int a, b, c; } three;
kernel void k(global int *out, int number, float real, three value, local int *tile) { *out = number + value.b; }"""
COMMAND_LINES = (
    "--grid 4,2 --block 8x8 --arg 4x4xf16=iota --arg i32=-7 --arg f32=2.5e3 --arg bytes=0a0b0c0d0102030405060708"
    " --arg lds=256",
    "--arg null --arg u32=0xff --arg bf16=1 --check race,wait --seed=3 --global-offset 1,2 --rtol 1e-3 -- program",
)


def with_every_argument() -> Path:
    return harness.compile_kernel(EVERY_ARGUMENT, "gfx942", name="kernel.cl")


def kernels(*flags: str) -> list[Path]:
    found = []
    for number, case in enumerate(CASES):
        for target in harness.TARGETS[:2] if "direct" in case else harness.TARGETS:
            found.append(harness.compile_kernel(harness.CASES / f"{case}.c", target, [f"-DBUG={number % 2}", *flags]))
    return found


def code_objects() -> list[bytes]:
    return [path.read_bytes() for path in kernels()]


def written_by(command: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        command(Path(folder) / "output")
        return (Path(folder) / "output").read_bytes()


def bundles() -> list[bytes]:
    targets = ",".join(f"hipv4-amdgcn-amd-amdhsa--{target}" for target in harness.TARGETS[:2])
    command = ["clang-offload-bundler-22", "--type=o", f"--targets=host-x86_64-unknown-linux-gnu-,{targets}"]
    command += [f"--input={path}" for path in ("/dev/null", *kernels()[:2])]

    def bundle(*more: str) -> bytes:
        return written_by(lambda path: subprocess.run([*command, *more, f"--output={path}"], check=True))

    plain = [bundle(), bundle("--compress")]
    source = f'.section .hip_fatbin,"a"\n.byte {",".join(map(str, plain[1]))}\n'
    return [*plain, harness.compile_cached(["clang-22", "-c"], source, "host.s", ".o").read_bytes()]


def texts() -> list[bytes]:
    listings = (subprocess.check_output(["llvm-objdump-22", "-d", path]) for path in kernels())
    lines = {line.partition(b"//")[0].strip() for text in listings for line in text.splitlines() if line[:1] == b"\t"}
    return list({line.split()[0]: line for line in sorted(lines)}.values())


def arrays() -> list[bytes]:
    found = []
    for array, version in ((np.ones((2, 3), ">f4", order="F"), 1), (np.arange(4), 2), (np.array(True), 3)):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (version, 0))
        found.append(file.getvalue())
    return found


def outputs_of(option: str, *more: str) -> list[bytes]:
    def output(code: Path) -> bytes:
        return written_by(lambda path: harness.run_tool(code, *LAUNCH, "--arg", "256xi32=iota", option, path, *more))

    return [output(code) for code in kernels()[::4]]


def traces() -> list[bytes]:
    """Whole files, and the records of their one chunk."""
    files = outputs_of("--trace")
    return [files[0], *(subprocess.check_output(["zstd", "-d"], input=file[24:]) for file in files)]


def logs() -> list[bytes]:
    sides = "first_kind=1 second_kind=2 first_owner=0 second_owner=1 code_object=fnv1a64:0123456789abcdef reader=7"
    records = [
        f"conflict {sides} first_instruction=0x44 second_instruction=96 second_bytes=[0,4) workgroup=(1,0,0)",
        f"MOI auto replay diagnostic kind=1 {sides} first_inst=0x44 second_inst=0x60 second_lds=[8,12)",
        f"MOI auto diagnostic kind=1 {sides} first_inst=- second_inst=unavailable",
        f"MOI auto report {sides} sampled_conflicts=1 conflict_pairs_without_example=2",
        "MOI auto sampled reader=7 index=3 kind=2 owner=0 instruction=0x10 mapped=true",
        "MOI auto sampled conflict reader=7 first_index=3 second_index=3",
        "SC report summary mismatches=1 complete=true",
        "analysis verdict applicable=true analysis_complete=true static_complete=false dynamic_complete=true",
    ]
    lines = [f"\x1b[1m[rocjitsu-dbi-hooks] ConSan {record}\r\n".encode() for record in records]
    return [b"".join(lines), *lines]


def specs() -> list[bytes]:
    rule = {"workload": "lock*", "target": ["gfx942", "gfx1[12]*"], "fault": "move-barrier", "source": "*.c:1?"}
    spec = {
        "format": "consan-emu-campaign",
        "version": 1,
        "workloads": ["*.json", {"name": "lock", "launch": ["a.json", "b.json"]}],
        "faults": ["*-barrier", {**rule, "value": 4}],
        "engines": ["inline-shadow", "sampled"],
        "seeds": 2,
        "trials": 3,
        "options": ["--memory-model", "weak", "--max-instructions=1000"],
        "expectations": [{**rule, "expect": "equivalent", "why": "one wave"}],
    }
    return [json.dumps(spec).encode(), b'{"workloads": ["a.json"]}']


SEEDS: dict[str, Callable[[], list[bytes]]] = {
    "container": bundles,
    "metadata": code_objects,
    "text": texts,
    "words": lambda: [bytes([number, number // 16]) + random.Random(number).randbytes(2046) for number in range(32)],
    "kernel": lambda: [path.read_bytes() for path in kernels("-g0", "-Wl,-s,--no-rosegment")],
    "arguments": lambda: [line.replace(" ", "\n").encode() for line in COMMAND_LINES],
    "npy": arrays,
    "launch": lambda: outputs_of("--save-launch", "--expect", "0=iota"),
    "spec": specs,
    "log": logs,
    "trace": traces,
    "report": lambda: outputs_of("--json", "--keep-buffers"),
}
