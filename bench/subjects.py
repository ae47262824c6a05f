"""What the benchmark runs: each kernel's launch, at `scale` times its usual size, with the output that it must give."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import triton_launches
import workloads
from harness import CACHE, CASES, ROOT, compile_kernel
from hip_programs import SOURCES, compile_hip
from launches import Launch, normal, small_integers

HERE = Path(__file__).parent
WAVE32, WAVE64 = "gfx1100", "gfx950"
MATMUL_FLOP = 2 * 1024**3


def opencl(name: str, target: str) -> Path:
    return compile_kernel(HERE / f"{name}.cl", target)


def saxpy(target: str, scale: int) -> Launch:
    count = scale << 22
    arguments: list[np.ndarray | str] = [f"{count}xf32=1", f"{count}xf32=2", "f32=3"]
    return Launch(opencl("saxpy", target), count // 256, arguments, {0: "7"}, 256)


def sgemm(target: str, scale: int) -> Launch:
    rows = f"{256 * scale}x256xf32"
    arguments: list[np.ndarray | str] = [rows, f"{rows}=1", "256x256xf32=2", "u32=256"]
    return Launch(opencl("sgemm", target), (16, 16 * scale), arguments, {0: "512"}, (16, 16))


def reduce(target: str, scale: int) -> Launch:
    groups = 4096 * scale
    return Launch(opencl("reduce", target), groups, [f"{groups}xf32", f"{groups * 256}xf32=1"], {0: "256"}, 256)


def hash_(target: str, scale: int) -> Launch:
    wanted = np.arange(16384 * scale, dtype=np.uint32)
    for step in range(512):
        wanted = (wanted ^ wanted >> 16) * np.uint32(0x7FEB352D)
        wanted = (wanted ^ wanted >> 15) * np.uint32(0x846CA68B) + np.uint32(step)
    return Launch(opencl("hash", target), 64 * scale, [f"{len(wanted)}xu32", "u32=512"], {0: wanted}, 256)


def triton(name: str, axis: int, shared: int = -1, **sizes: int) -> Callable[[str, int], Launch]:
    """It grows along one axis of its grid, by repeating the rows of every array but argument `shared`."""

    def launch_of(target: str, scale: int) -> Launch:
        launch = triton_launches.launch_of(f"{target}/{name}_buf", **sizes)
        for number, value in enumerate(launch.arguments):
            if isinstance(value, np.ndarray) and number != shared:
                launch.arguments[number] = np.concatenate([value] * scale)
        launch.expected = {number: np.concatenate([value] * scale) for number, value in launch.expected.items()}
        launch.grid = tuple(size * (scale if at == axis else 1) for at, size in enumerate(np.atleast_1d(launch.grid)))
        return launch

    return launch_of


def corpus(name: str, groups: int) -> Callable[[str, int], Launch]:
    return lambda target, scale: workloads.launch_of(name, target, groups=groups * scale)


def scaling_code(target: str) -> Path:
    return compile_kernel(HERE / "scale.c", target, [f"-I{ROOT / 'corpus'}"])


def chain(target: str, scale: int) -> Launch:
    groups = 1000 * scale
    wanted = np.repeat(np.arange(1, groups + 1, dtype=np.int32), 256)
    buffers: list[np.ndarray | str] = [f"{groups * 256}xi32", f"{groups}xi32"]
    return Launch(scaling_code(target), groups, buffers, {0: wanted}, 256, more=["--kernel", "chain"])


def number(target: str, groups: int) -> Launch:
    return Launch(scaling_code(target), groups, [f"{groups}xu32"], {0: "iota"}, 64, more=["--kernel", "number"])


def mixed(numbers: np.ndarray, modulus: int) -> np.ndarray:
    """As scatter/mix.h."""
    x = numbers.astype(np.uint32) * np.uint32(2654435761)
    x = (x ^ x >> 15) * np.uint32(0x85EBCA6B)
    return np.asarray((x ^ x >> 13) % np.uint32(modulus))


def numeric(name: str, target: str, wanted: np.ndarray, *inputs: np.ndarray) -> Launch:
    code = compile_kernel(HERE / "numeric.c", target, [f"-I{CASES}"])
    return Launch(
        code, len(wanted) // 256, [np.zeros_like(wanted), *inputs], {0: wanted}, 256, 1e-12, ["--kernel", name]
    )


def stencil(target: str, scale: int) -> Launch:
    x = small_integers(1, (2048 * scale + 2) * 1024)
    return numeric("stencil", target, x[:-2048] + x[1023:-1025] + x[1025:-1023] + x[2048:] - 4 * x[1024:-1024], x)


def potential(target: str, scale: int) -> Launch:
    x = normal(1, 8192 * scale, np.float64)
    return numeric("potential", target, np.asarray(sum(1 / np.sqrt((other - x) ** 2 + 1) for other in x[:256])), x)


def sparse(target: str, scale: int) -> Launch:
    rows, random = 65536 * scale, np.random.default_rng(1)
    starts = np.append(0, random.integers(1, 32, rows).cumsum()).astype(np.int32)
    columns = random.integers(rows, size=starts[-1], dtype=np.int32)
    values, vector = small_integers(2, len(columns)), small_integers(3, rows)
    wanted = np.add.reduceat(values * vector[columns], starts[:-1])
    return numeric("sparse", target, wanted, starts, columns, values, vector)


def scatter(name: str) -> Callable[[str, int], Launch]:
    def launch_of(target: str, scale: int) -> Launch:
        items = 655360 * scale
        words = items if name in ("gather", "bucket_locks") else items // 16
        counts = np.bincount(mixed(np.arange(items), words), minlength=words)
        table, size, each = f"{words}xi32", f"u32={words}", f"{items}xi32"
        launches: dict[str, tuple[list[np.ndarray | str], dict[int, np.ndarray | str]]] = {
            "gather": ([f"{table}=1", size, each], {2: "16"}),
            "rank": ([table, size, each], {0: counts.astype(np.int32)}),
            "bucket_locks": ([table, size, each], {2: counts.astype(np.int32)}),
            "swap_add": ([f"{words}xf32", size], {0: counts.astype(np.float32)}),
        }
        return Launch(compile_kernel(HERE / f"scatter/{name}.c", target), items // 256, *launches[name], 256)

    return launch_of


SCATTER = {name: scatter(name) for name in ("gather", "rank", "bucket_locks", "swap_add")}
BESIDE_OCLGRIND = {"saxpy": saxpy, "sgemm": sgemm, "reduce": reduce, "hash": hash_}
SUBJECTS: dict[str, Callable[[str, int], Launch]] = {
    **BESIDE_OCLGRIND,
    "matmul": triton("matmul", 0, shared=1, m=1024, n=1024, k=1024),
    "attention": triton("attention", 1, heads=4, length=1024),
    "softmax": triton("softmax", 0, rows=2048, columns=1024),
    "stencil": stencil,
    "potential": potential,
    "sparse": sparse,
    "histogram": corpus("histogram", 4096),
    "lock": corpus("lock", 1000),
    "scan": corpus("scan", 2000),
    "chain": chain,
    "last_group": corpus("reduction", 2000),
}
SYNCHRONISING = ("lock", "scan", "chain", "last_group")
LAUNCHES = {
    **SUBJECTS,
    **SCATTER,
    "number": number,
    "matmul_fp8": triton("matmul_fp8", 0, shared=1, m=1024, n=1024, k=1024),
}

# Those of programs.hip, and their usual sizes.
PROGRAMS = {"sort": 1 << 18, "launches": 10_000, "graph": 10_000, "kernels": 300, "sparse_pool": 8}
TORCH_PROGRAMS = {"small_tensor": 1000, "large_tensor": 1000, "tensors": 1000, "transformer": 1}
NAMES = [*SUBJECTS, "sort"]


def program(name: str, scale: int) -> list[str]:
    if name in TORCH_PROGRAMS:
        caches = [f"TRITON_CACHE_DIR={CACHE / 'triton-jit'}", f"TORCHINDUCTOR_CACHE_DIR={CACHE / 'inductor'}"]
        script = [str(triton_launches.torch_python()), "-B", str(HERE / "torch_programs.py")]
        return ["env", *caches, *script, name, str(TORCH_PROGRAMS[name] * scale)]
    return [
        str(compile_hip(HERE / "programs.hip", [WAVE32, WAVE64], [f"-I{SOURCES}"])),
        name,
        str(PROGRAMS[name] * scale),
        str(compile_kernel('#include "gpu.h"\nKERNEL count_up(GLOBAL int *counter) { ++*counter; }', WAVE64)),
    ]


def buffer_bytes(launch: Launch) -> int:
    def size(value: np.ndarray | str) -> int:
        if isinstance(value, np.ndarray):
            return value.nbytes
        *extents, kind = value.split("=")[0].split("x")
        return math.prod(map(int, extents)) * int(kind[1:]) // 8 if extents else 0

    return sum(map(size, launch.arguments))


def oclgrind_script(name: str) -> str:
    """The same launch, in the form that oclgrind-kernel reads."""
    launch = BESIDE_OCLGRIND[name](WAVE32, 1)
    grid, block = (np.append(np.atleast_1d(extents or 1), [1, 1])[:3] for extents in (launch.grid, launch.block))
    lines = [str(HERE / f"{name}.cl"), name, *(" ".join(map(str, extents)) for extents in (grid * block, block))]
    for argument in launch.arguments:
        shape, _, value = str(argument).partition("=")
        count = math.prod(map(int, shape.split("x")[:-1]))
        lines.append(f"<size={4 * count} fill={value or 0}>" if "x" in shape else f"<size=4> {value}")
    return "\n".join(lines) + "\n"
