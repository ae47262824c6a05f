"""The benchmark's PyTorch programs: NAME COUNT. Each fails if its result is wrong."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def count_up(counters: tl.tensor) -> None:
    places = counters + tl.arange(0, 16)
    tl.store(places, tl.load(places) + 1)


def launch_on(elements: int, count: int) -> None:
    counters = torch.zeros(elements, device="cuda")
    for _ in range(count):
        count_up[(1,)](counters)
    assert counters[15].item() == count


def tensors(count: int) -> None:
    for _ in range(count):
        launch_on(1 << 14, 1)


def transformer(count: int) -> None:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True).cuda()
    tokens, compiled = torch.randn(4, 128, 256, device="cuda"), torch.compile(layer)
    wanted = layer(tokens)
    for _ in range(count):
        torch.testing.assert_close(compiled(tokens), wanted, atol=1e-4, rtol=1e-4)


if __name__ == "__main__":
    name, count = sys.argv[1], int(sys.argv[2])
    if name.endswith("_tensor"):
        launch_on(16 if name == "small_tensor" else 1 << 24, count)
    else:
        {"tensors": tensors, "transformer": transformer}[name](count)
