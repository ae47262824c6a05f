"""Triton kernels, and their compilation ahead of time for AMD targets, with no GPU and no torch.

usage: kernels.py FOLDER TARGET/NAME[_buf]...   writes NAME.hsaco and NAME.json, or NAME.error, in FOLDER/TARGET
"""

# mypy: ignore-errors
import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def vadd(x, y, out, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    m = i < n
    tl.store(out + i, tl.load(x + i, m) + tl.load(y + i, m), m)


@triton.jit
def softmax(x, out, cols, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    v = tl.load(x + at, c < cols, -float("inf"))
    e = tl.exp(v - tl.max(v, 0))
    tl.store(out + at, e / tl.sum(e, 0), c < cols)


@triton.jit
def layernorm(x, w, b, out, cols, eps, B: tl.constexpr):
    c = tl.arange(0, B)
    m = c < cols
    at = tl.program_id(0) * cols + c
    v = tl.load(x + at, m, 0.0).to(tl.float32)
    d = tl.where(m, v - tl.sum(v, 0) / cols, 0.0)
    r = d / tl.sqrt(tl.sum(d * d, 0) / cols + eps)
    tl.store(out + at, r * tl.load(w + c, m) + tl.load(b + c, m), m)


@triton.jit
def tile(a, b, N, K, k0, k1, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    # Row-major; M, N and K are multiples of the tile.
    r = tl.program_id(0) * BM + tl.arange(0, BM)
    c = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(k0, k1, BK):
        kk = k + tl.arange(0, BK)
        acc = tl.dot(tl.load(a + r[:, None] * K + kk[None, :]), tl.load(b + kk[:, None] * N + c[None, :]), acc)
    return acc, r[:, None] * N + c[None, :]


@triton.jit
def matmul(a, b, c, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    acc, at = tile(a, b, N, K, 0, K, BM, BN, BK)
    tl.store(c + at, acc)


@triton.jit
def splitk_atomic(a, b, c, N, K, KS, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    k0 = tl.program_id(2) * KS
    acc, at = tile(a, b, N, K, k0, k0 + KS, BM, BN, BK)
    tl.atomic_add(c + at, acc, sem="relaxed")


@triton.jit
def splitk_lock(a, b, c, locks, N, K, KS, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, BARRIER: tl.constexpr):
    k0 = tl.program_id(2) * KS
    acc, at = tile(a, b, N, K, k0, k0 + KS, BM, BN, BK)
    lock = locks + tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(c + at, tl.load(c + at) + acc)
    if BARRIER:
        tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def attention(q, k, v, out, S, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    # Causal. Tensors are [heads, S, D]; grid is (S / BM, heads).
    head = tl.program_id(1) * S * D
    r = tl.program_id(0) * BM + tl.arange(0, BM)
    d = tl.arange(0, D)
    qt = tl.load(q + head + r[:, None] * D + d[None, :])
    top = tl.full((BM,), -float("inf"), tl.float32)
    den = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for j in range(0, (tl.program_id(0) + 1) * BM, BN):
        c = j + tl.arange(0, BN)
        s = tl.dot(qt, tl.load(k + head + c[None, :] * D + d[:, None])) * scale
        s = tl.where(r[:, None] >= c[None, :], s, -float("inf"))
        new = tl.maximum(top, tl.max(s, 1))
        p = tl.exp(s - new[:, None])
        fix = tl.exp(top - new)
        den = den * fix + tl.sum(p, 1)
        acc = tl.dot(p.to(tl.float16), tl.load(v + head + c[:, None] * D + d[None, :]), acc * fix[:, None])
        top = new
    tl.store(out + head + r[:, None] * D + d[None, :], acc / den[:, None])


@triton.jit
def cumsum(x, out, cols, B: tl.constexpr):
    c = tl.arange(0, B)
    at = tl.program_id(0) * cols + c
    tl.store(out + at, tl.cumsum(tl.load(x + at, c < cols, 0.0), 0), c < cols)


@triton.jit
def histogram(x, bins, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.atomic_add(bins + (tl.load(x + i, i < n, 0) & 255), 1, i < n, sem="relaxed")


@triton.jit
def debug_print(x, n, B: tl.constexpr):
    v = tl.load(x + tl.arange(0, B))
    tl.device_assert(n > 0, "n must be positive")
    tl.device_print("v", v)


@triton.jit
def matmul_integer(a, b, c, K, B: tl.constexpr):
    i = tl.arange(0, B)
    acc = tl.zeros((B, B), tl.int32)
    for k in range(0, K, B):
        left, right = tl.load(a + i[:, None] * K + k + i[None, :]), tl.load(b + (k + i[:, None]) * B + i[None, :])
        acc = tl.dot(left, right, acc, out_dtype=tl.int32)
    tl.store(c + i[:, None] * B + i[None, :], acc)


@triton.jit
def matmul_scaled(a, a_scale, b, b_scale, c, B: tl.constexpr, K: tl.constexpr):
    # A is MXFP8 and B is MXFP4, with two values along k in a byte. 32 values share a scale.
    i, k, pair, block = tl.arange(0, B), tl.arange(0, K), tl.arange(0, K // 2), tl.arange(0, K // 32)
    scales = i[:, None] * (K // 32) + block[None, :]
    left, right = tl.load(a + i[:, None] * K + k[None, :]), tl.load(b + pair[:, None] * B + i[None, :])
    product = tl.dot_scaled(left, tl.load(a_scale + scales), "e4m3", right, tl.load(b_scale + scales), "e2m1")
    tl.store(c + i[:, None] * B + i[None, :], product)


@triton.jit
def quantize(x, out, B: tl.constexpr):
    i = tl.arange(0, B)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))


TILE = {"BM": 64, "BN": 64, "BK": 32}
SPLIT = "*fp16 *fp16 *fp32 "
# The function, the types of its run-time arguments, its constants, and the compiler's options.
SPECS = {
    "vadd": (vadd, "*fp32 *fp32 *fp32 i32", {"B": 1024}, {}),
    "softmax": (softmax, "*fp32 *fp32 i32", {"B": 1024}, {}),
    "layernorm": (layernorm, "*fp16 *fp16 *fp16 *fp16 i32 fp32", {"B": 1024}, {}),
    "matmul": (matmul, "*fp16 *fp16 *fp16 i32 i32", TILE, {}),
    "matmul_bf16": (matmul, "*bf16 *bf16 *bf16 i32 i32", TILE, {}),
    "splitk_atomic": (splitk_atomic, SPLIT + "i32 i32 i32", TILE, {}),
    "splitk_lock": (splitk_lock, SPLIT + "*i32 i32 i32 i32", {**TILE, "BARRIER": True}, {}),
    "splitk_lock_nobarrier": (splitk_lock, SPLIT + "*i32 i32 i32 i32", {**TILE, "BARRIER": False}, {}),
    "attention": (attention, "*fp16 *fp16 *fp16 *fp16 i32 fp32", {"D": 64, "BM": 64, "BN": 32}, {}),
    "cumsum": (cumsum, "*fp32 *fp32 i32", {"B": 1024}, {}),
    "histogram": (histogram, "*i32 *i32 i32", {"B": 1024}, {}),
    "debug_print": (debug_print, "*fp32 i32", {"B": 64}, {"debug": True, "num_warps": 1}),
    "matmul_f32": (matmul, "*fp32 *fp32 *fp32 i32 i32", {"BM": 32, "BN": 32, "BK": 16}, {}),
    "matmul_fp8": (matmul, "*FP8 *FP8 *fp32 i32 i32", {"BM": 32, "BN": 32, "BK": 128}, {}),
    "matmul_i8": (matmul_integer, "*i8 *i8 *i32 i32", {"B": 64}, {}),
    "matmul_scaled": (matmul_scaled, "*u8 *u8 *u8 *u8 *fp32", {"B": 32, "K": 128}, {}),
    "quantize": (quantize, "*fp32 *FP8", {"B": 1024}, {}),
}


def build(target, name):
    function, types, constants, options = SPECS[name.removesuffix("_buf")]
    types = types.replace("FP8", "fp8e4b8" if target == "gfx942" else "fp8e4nv").split()
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    # What the JIT infers for aligned tensors, and sizes that are multiples of 16. That a tensor is under 2 GiB is
    # what turns global_* instructions into buffer_*.
    small = [["tt.pointer_range", 32]] if name.endswith("_buf") else []
    hints = {(i,): [["tt.divisibility", 16], *small * ("*" in kind)] for i, kind in enumerate(types) if kind != "fp32"}
    gpu = GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32)
    return triton.compile(ASTSource(function, signature, constants, hints), target=gpu, options=options)


def save(path, content):
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.rename(path)


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        stem = Path(sys.argv[1]) / wanted
        stem.parent.mkdir(parents=True, exist_ok=True)
        try:
            kernel = build(*wanted.split("/"))
        except Exception as error:
            save(stem.with_suffix(".error"), f"{type(error).__name__}: {error}".encode())
            continue
        save(stem.with_suffix(".json"), json.dumps(kernel.metadata._asdict(), default=vars, indent=1).encode())
        save(stem.with_suffix(".hsaco"), kernel.asm["hsaco"])
