"""Each workload's launch, and the output that the host computes for it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from harness import compile_kernel
from launches import WMMA_ERROR, Launch, causal_attention, normal, small_integers, softmax_of

BLOCK = 256


def gemm_tiled(code: Path) -> Launch:
    a, b = small_integers(1, (64, 48)), small_integers(2, (48, 64))
    return Launch(code, 4, ["64x64xf32", a, b, "u32=64", "u32=48"], {0: a @ b})


def gemm_matrix(code: Path) -> Launch:
    a, b = small_integers(1, (128, 128)), small_integers(2, (64, 128))
    arguments: list[np.ndarray | str] = ["128x64xf32", a.astype("f2"), b.astype("f2"), "u32=64", "u32=128"]
    return Launch(code, 4, arguments, {0: a @ b.T}, tolerance=WMMA_ERROR)


def stream_k(code: Path) -> Launch:
    """Three tiles of five steps, on five workgroups."""
    a, b = small_integers(1, (64, 160)), small_integers(2, (96, 160))
    work = ["5x64x32xf32", "5xi32", "u32=96", "u32=160", "u32=3"]
    return Launch(code, 5, ["64x96xf32", a.astype("f2"), b.astype("f2"), *work], {0: a @ b.T}, tolerance=WMMA_ERROR)


def attention(code: Path) -> Launch:
    q, k, v = (normal(seed, (1, 64, 32)) for seed in (1, 2, 3))
    wanted = causal_attention(q, k, v, 0.25)
    return Launch(code, 2, ["1x64x32xf32", q, k, v, "u32=64", "f32=0.25"], {0: wanted}, tolerance=1e-5)


def softmax(code: Path) -> Launch:
    x = normal(1, (4, 700))
    return Launch(code, 4, ["4x700xf32", x, "u32=700"], {0: softmax_of(x).astype("f4")}, tolerance=1e-7)


def integers(count: int) -> np.ndarray:
    return np.random.default_rng(1).integers(1, 100, count, dtype=np.int32)


def reduction(code: Path, groups: int = 6) -> Launch:
    x = integers(groups * 2 * BLOCK)
    wanted = x.sum(keepdims=True, dtype="i4")
    return Launch(code, groups, ["1xi32", x, f"{groups}xi32", "1xi32", f"u32={groups}"], {0: wanted})


def scan(code: Path, groups: int = 8) -> Launch:
    x = integers(groups * BLOCK)
    return Launch(code, groups, [f"{len(x)}xi32", x, f"{groups}x4xi32", "1xu32"], {0: x.cumsum(dtype="i4")})


def histogram(code: Path, groups: int = 4) -> Launch:
    x = np.random.default_rng(1).integers(256, size=groups * 4 * BLOCK, dtype=np.uint8)
    return Launch(code, groups, ["256xu32", x], {0: np.bincount(x, minlength=256).astype("u4")})


def sort(code: Path) -> Launch:
    keys = np.random.default_rng(1).integers(1 << 32, size=(2, 2 * BLOCK), dtype=np.uint32)
    return Launch(code, 2, [keys], {0: np.sort(keys)})


def lock(code: Path, groups: int = 6) -> Launch:
    rows = integers(groups * BLOCK).reshape(groups, BLOCK)
    return Launch(code, groups, [f"{BLOCK}xi32", rows, "1xi32"], {0: rows.sum(axis=0, dtype="i4")})


def layer_norm(code: Path) -> Launch:
    x = normal(1, (4, BLOCK))
    wanted = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    return Launch(code, 4, ["4x256xf32", x], {0: wanted}, tolerance=1e-5)


def rms_norm(code: Path) -> Launch:
    x = normal(1, (6, BLOCK))
    wanted = x / np.sqrt((x * x).mean(axis=1, keepdims=True))
    return Launch(code, 2, ["6x256xf32", x, "u32=3"], {0: wanted}, tolerance=1e-5)


def register_pressure(code: Path) -> Launch:
    x = small_integers(1, (3, BLOCK))
    left = sum(np.roll(x, -67 * i, axis=1) * (i + 1) for i in range(17))
    wanted = np.stack([(left * np.roll(x, -29 * j - 1, axis=1)).sum(axis=0) for j in range(16)])
    return Launch(code, 1, ["16x256xf32", x, "u32=3"], {0: wanted})


def all_reduce(code: Path, ranks: int) -> Launch:
    rows = integers(ranks * BLOCK).reshape(ranks, BLOCK)
    work = [f"{ranks * ranks * BLOCK}xi32", f"{ranks * ranks}xi32", "rank", f"i32={ranks}"]
    wanted = np.tile(rows.sum(axis=0, dtype="i4"), (ranks, 1))
    return Launch(code, 1, [f"{ranks}x{BLOCK}xi32", rows, *work], {0: wanted}, more=["--devices", str(ranks)])


WORKLOADS: dict[str, Callable[..., Launch]] = {
    workload.__name__: workload
    for workload in (gemm_tiled, gemm_matrix, stream_k, attention, softmax, reduction, scan, histogram, sort, lock)
    + (layer_norm, rms_norm, register_pressure)
}
WORKLOADS |= {
    f"{kernel}_{ranks}": partial(all_reduce, ranks=ranks) for kernel in ("one_shot", "ring") for ranks in (2, 8)
}
# The other kernels have files of their own names.
SOURCES = {"layer_norm": "shared_helper", "rms_norm": "shared_helper", "one_shot": "all_reduce", "ring": "all_reduce"}


def launch_of(name: str, target: str, flags: Sequence[str] = (), **sizes: int) -> Launch:
    kernel = name.rstrip("_0123456789")
    source = Path(__file__).with_name(SOURCES.get(kernel, kernel) + ".c")
    launch = WORKLOADS[name](compile_kernel(source, target, flags), **sizes)
    launch.block, launch.more = BLOCK, [*launch.more, "--kernel", kernel]
    return launch
