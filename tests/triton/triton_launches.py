"""For each of the Triton kernels: its compiled code, a launch, and NumPy's answer."""

import functools
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from launches import WMMA_ERROR, Launch, causal_attention, normal, small_integers, softmax_of
from registers import encode, format_on, values_of

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "consan-emu"
SOURCE = Path(__file__).with_name("kernels.py")
COMPILED = CACHE / "triton-kernels" / hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:8]


def conda_environment(name: str, *packages: str) -> Path:
    if not (CACHE / name / "lib").exists():
        create = ["micromamba", "create", "-q", "-y", "-p", str(CACHE / name), "-c", "conda-forge"]
        subprocess.run([*create, *packages], check=True)
    return CACHE / name


def conda_python(name: str, *packages: str) -> Path:
    return conda_environment(name, *packages, "python=3.12", "numpy") / "bin/python"


def triton_python() -> Path:
    return conda_python("triton", "triton=3.6.0")


def torch_python(torch: str = "2.10", triton: str = "3.6") -> Path:
    packages = (f"pytorch={torch}.*=cpu*", f"triton={triton}", "pytest", "pytest-xdist", "numpy")
    python = "python=3.12" if torch == "2.10" else "python"  # the newest are built for few versions
    return conda_environment(f"torch-{torch}-triton-{triton}", *packages, python) / "bin/python"


def compile_kernels(wanted: Iterable[str]) -> None:
    """Each TARGET/NAME, or TARGET/NAME_buf, gets a .hsaco or an .error file in COMPILED."""
    missing = [stem for stem in wanted if not any((COMPILED / f"{stem}.{end}").exists() for end in ("hsaco", "error"))]
    if not missing:
        return
    with tempfile.TemporaryDirectory() as folder:  # a kernel that does not build prints pages of its IR
        command = [str(triton_python()), str(SOURCE), str(COMPILED), *missing]
        done = subprocess.run(command, env={**os.environ, "TRITON_CACHE_DIR": folder}, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"Triton's compiler stopped:\n{done.stderr[-2000:]}")


def launch(
    code: Path, grid: int | tuple[int, ...], *arguments: np.ndarray | str, out: int, within: float = 0
) -> Launch:
    """Argument `out` is given as it must end up, and starts as zeros. Triton adds two pointers of its own."""
    given = [np.zeros_like(value) if number == out else value for number, value in enumerate(arguments)]
    return Launch(code, grid, [*given, "null", "null"], {out: arguments[out]}, tolerance=within)


def vadd(code: Path) -> Launch:
    x, y = normal(1, 5008), normal(2, 5008)
    return launch(code, 5, x, y, x + y, "i32=5008", out=2)


def softmax(code: Path, rows: int = 8, columns: int = 784) -> Launch:
    x = normal(1, (rows, columns))
    return launch(code, rows, x, softmax_of(x).astype(np.float32), f"i32={columns}", out=1, within=1e-7)


def layernorm(code: Path) -> Launch:
    x, weight, bias = normal(1, (8, 784), np.float16), normal(2, 784, np.float16), normal(3, 784, np.float16)
    centred = x - x.astype(float).mean(axis=1, keepdims=True)
    wanted = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5) * weight + bias
    return launch(code, 8, x, weight, bias, wanted.astype(np.float16), "i32=784", "f32=1e-5", out=3, within=1e-3)


def stored(code: Path, name: str, values: np.ndarray) -> np.ndarray:
    if name in ("f16", "f32"):
        return values.astype(np.float16 if name == "f16" else np.float32)
    return encode(format_on(code.parent.name, name), values).astype(np.uint8 if name == "fp8" else np.uint16)


def sum_error(code: Path) -> float:
    return WMMA_ERROR if code.parent.name.startswith("gfx11") else 0


def matmul(code: Path, m: int = 128, n: int = 192, k: int = 256, types: str = "f16 f16", tile: int = 64) -> Launch:
    a, b = small_integers(1, (m, k)), small_integers(2, (k, n))
    source, result = types.split()
    matrices = stored(code, source, a), stored(code, source, b), stored(code, result, a @ b)
    made = launch(code, (m // tile, n // tile), *matrices, f"i32={n}", f"i32={k}", out=2, within=sum_error(code))
    if result == "bf16" and made.tolerance:  # of values and not bits, and wide enough for a tie that tips over
        made.arguments[2], made.tolerance = f"{m}x{n}xbf16", 2**-7
    return made


def split_k(code: Path, locks: tuple[str, ...] = ()) -> Launch:
    a, b = small_integers(1, (128, 256)), small_integers(2, (256, 128))
    matrices = a.astype(np.float16), b.astype(np.float16), a @ b
    return launch(code, (2, 2, 4), *matrices, *locks, "i32=128", "i32=256", "i32=64", out=2, within=sum_error(code))


def attention(code: Path, heads: int = 2, length: int = 128) -> Launch:
    q, k, v = (normal(seed, (heads, length, 64), np.float16) for seed in (1, 2, 3))
    wanted = causal_attention(q, k, v, 0.125).astype(np.float16)
    return launch(code, (length // 64, heads), q, k, v, wanted, f"i32={length}", "f32=0.125", out=3, within=2e-3)


def cumsum(code: Path) -> Launch:
    x = small_integers(1, (8, 784))
    return launch(code, 8, x, x.cumsum(axis=1), "i32=784", out=1)


def histogram(code: Path, count: int = 5008) -> Launch:
    x = np.random.default_rng(1).integers(1 << 31, size=count, dtype=np.int32)
    wanted = np.bincount(x & 255, minlength=256).astype(np.int32)
    return launch(code, -(-count // 1024), x, wanted, f"i32={count}", out=1)


def matmul_i8(code: Path) -> Launch:
    a, b = (np.random.default_rng(shape).integers(-128, 128, shape, dtype=np.int8) for shape in ((64, 128), (128, 64)))
    return launch(code, 1, a, b, a.astype(np.int32) @ b, "i32=128", out=2)


def matmul_scaled(code: Path) -> Launch:
    random = np.random.default_rng(1)
    a, b_codes = small_integers(1, (32, 128)), random.integers(16, size=(128, 32), dtype=np.uint8)
    a_scale, b_scale = random.integers(125, 130, (2, 32, 4), dtype=np.uint8)
    a_factor, b_factor = (np.repeat(values_of("e8m0")[scale], 32, axis=1) for scale in (a_scale, b_scale))
    wanted = ((a * a_factor) @ (values_of("fp4")[b_codes] * b_factor.T)).astype(np.float32)
    packed = b_codes[::2] | b_codes[1::2] << 4
    return launch(
        code, 1, encode("fp8", a).astype(np.uint8), a_scale, packed, b_scale, wanted, out=4, within=sum_error(code)
    )


def quantize(code: Path) -> Launch:
    x = normal(1, 1024) * 8
    x = np.where(np.abs(x) < 0.01, np.float32(1), x)  # the formats differ in the sign of zero
    return launch(code, 1, x, stored(code, "fp8", x), out=1)


LAUNCHES: dict[str, Callable[..., Launch]] = {
    "vadd": vadd,
    "softmax": softmax,
    "layernorm": layernorm,
    "matmul": matmul,
    "matmul_bf16": functools.partial(matmul, types="bf16 bf16"),
    "splitk_atomic": split_k,
    "splitk_lock": functools.partial(split_k, locks=("4xi32",)),
    "splitk_lock_nobarrier": functools.partial(split_k, locks=("4xi32",)),
    "attention": attention,
    "cumsum": cumsum,
    "histogram": histogram,
    "matmul_f32": functools.partial(matmul, m=64, n=96, types="f32 f32", tile=32),
    "matmul_fp8": functools.partial(matmul, m=64, n=96, types="fp8 f32", tile=32),
    "matmul_i8": matmul_i8,
    "matmul_scaled": matmul_scaled,
    "quantize": quantize,
}


def launch_of(stem: str, **sizes: int) -> Launch:
    """`stem` is TARGET/NAME or TARGET/NAME_buf."""
    compile_kernels([stem])
    return LAUNCHES[Path(stem).name.removesuffix("_buf")](COMPILED / f"{stem}.hsaco", **sizes)
