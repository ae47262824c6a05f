"""A Triton script as a user would write it, on NumPy arrays. It fails unless each kernel matches NumPy."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def softmax(out, x, columns, block: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, block)
    inside = tl.arange(0, block) < columns
    row = tl.load(x + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def matmul(c, a, b, n, k, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, k, tile):
        inner = start + tl.arange(0, tile)
        total += tl.dot(tl.load(a + rows * k + inner[None, :]), tl.load(b + inner[:, None] * n + columns))
    tl.store(c + rows * n + columns, total)


@triton.jit
def attention(out, q, k, v, length, scale, tile: tl.constexpr):
    square = tl.arange(0, tile)[:, None] * tile + tl.arange(0, tile)[None, :]
    own = tl.program_id(0) * tile * tile + square
    queries = tl.load(q + own)
    peak = tl.full((tile,), -float("inf"), tl.float32)
    weight = tl.zeros((tile,), tl.float32)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, length, tile):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * tile + square))) * scale
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        powers = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        weight = weight * fade + tl.sum(powers, axis=1)
        total = total * fade[:, None] + tl.dot(powers.to(tl.float16), tl.load(v + start * tile + square))
        peak = new_peak
    tl.store(out + own, total / weight[:, None])


@triton.autotune(configs=[triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[])
@triton.jit
def copy(to, source):
    tl.store(to + tl.arange(0, 4), tl.load(source + tl.arange(0, 4)))


@triton.jit
def show(x):
    tl.device_print("value", tl.load(x + tl.arange(0, 2)))


def softmax_of(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


random = np.random.default_rng(0)

x = random.standard_normal((8, 200), np.float32)
y = np.empty_like(x)
softmax[(8,)](y, x, 200, block=256)
np.testing.assert_allclose(y, softmax_of(x), rtol=1e-5)

a, b = (random.standard_normal(shape).astype(np.float16) for shape in ((64, 128), (128, 96)))
c = np.empty((64, 96), np.float32)
matmul[(2, 3)](c, a, b, 96, 128, tile=32)
np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), atol=1e-4)

q, k, v = random.standard_normal((3, 128, 32)).astype(np.float16)
o = np.empty((128, 32), np.float32)
attention[(4,)](o, q, k, v, 128, 32**-0.5, tile=32)
np.testing.assert_allclose(o, softmax_of(q.astype(np.float64) @ k.astype(np.float64).T * 32**-0.5) @ v, atol=2e-3)

numbers = np.arange(10, dtype=np.int32)
copy[(1,)](numbers[5:], source=numbers[1:])
np.testing.assert_array_equal(numbers, [0, 1, 2, 3, 4, 1, 2, 3, 4, 9])

show[(1,)](np.array([1234, 5678], np.int32), num_warps=1)
print("all match")
