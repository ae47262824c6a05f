"""The layer over torch, as a script sees it. `tools/dev torch` runs this under `consan-emu -- pytest`."""

import copy
import gc
import os
import threading

import numpy as np
import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def add(out, x, n, amount, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + amount, mask=i < n)


def plus(x, amount=1):
    out = torch.empty_like(x)
    add[(triton.cdiv(x.numel(), 64),)](out, x, x.numel(), amount)
    return out


def test_tensors_move_and_say_where_they_are():
    host = torch.arange(6.0)
    for x in (host.cuda(), host.to("cuda"), host.to(0), host.to(device="cuda:0"), torch.as_tensor(host, device="cuda")):
        assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (torch.device("cuda", 0), True, False, 0)
        assert x.data_ptr() != host.data_ptr() and x.cuda() is x and x[1:].is_cuda and (x * 2).half().is_cuda
        assert not x.cpu().is_cuda and x.cpu().tolist() == x.tolist() == [0, 1, 2, 3, 4, 5]
        assert host.to(x).is_cuda and host.type_as(x).is_cuda and x.new_zeros(2).is_cuda and "cuda:0" in repr(x)
        assert not torch.zeros_like(x, device="cpu").is_cuda and torch.ones_like(host, device=x.device).is_cuda
    assert not host.is_cuda and not (host + 1).is_cuda
    assert torch.tensor([], device="cuda").is_cuda and torch.tensor(3, device="cuda").item() == 3
    with pytest.raises(TypeError, match="cpu"):
        host.cuda().numpy()
    with pytest.raises(ValueError, match="cpu tensor"):
        plus(host)


def test_a_kernel_reaches_pinned_memory():
    for pinned in (torch.ones(70, pin_memory=True), torch.ones(70).pin_memory()):
        assert pinned.is_pinned() and pinned[1:].is_pinned() and not pinned.is_cuda and not (pinned + 1).is_pinned()
        add[(2,)](pinned, torch.ones(70, device="cuda"), 70, 2)
        torch.cuda.synchronize()
        assert pinned.tolist() == [3] * 70


def test_products_of_halves_may_give_f32():
    a = torch.full((2, 2), 1 + 2**-10, device="cuda", dtype=torch.float16)
    exact, total = 2 * (1 + 2**-10) ** 2, torch.ones(2, 2, device="cuda")
    for result in (torch.mm(a, a, torch.float32), torch.bmm(a[None], a[None], out_dtype=torch.float32)):
        assert result.is_cuda and result.dtype is torch.float32 and result.flatten().tolist() == [exact] * 4
    torch.addmm(total, a, a, out_dtype=torch.float32, beta=0.5, out=total)
    assert total.is_cuda and total.flatten().tolist() == [exact + 0.5] * 4


def test_the_default_device_and_other_threads():
    with torch.device("cuda"):
        assert (
            torch.ones(2).is_cuda and torch.nn.Linear(2, 2).weight.is_cuda and not torch.ones(2, device="cpu").is_cuda
        )
    torch.set_default_device("cuda")
    try:
        assert plus(torch.zeros(3)).tolist() == [1, 1, 1]
    finally:
        torch.set_default_device(None)
    results = []
    thread = threading.Thread(target=lambda: results.append(plus(torch.ones(1, device="cuda")).item()))
    thread.start(), thread.join()
    assert results == [2]


def test_a_tensor_can_grow_and_is_freed():
    before = torch.cuda.memory_allocated()
    out = torch.empty(0, device="cuda")
    torch.add(torch.ones(100, device="cuda"), 1, out=out)
    assert plus(out.resize_(200)[:100]).sum() == 300 and torch.cuda.memory_allocated() > before
    del out
    gc.collect()
    assert torch.cuda.memory_allocated() == before


class Plus(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return plus(x.contiguous())

    @staticmethod
    def backward(context, gradient):
        return plus(gradient.contiguous(), 0)


def test_gradients_cross_between_host_and_device():
    x = torch.ones(4, requires_grad=True)
    (Plus.apply(x.cuda())[[0, 2]].cpu() * 3).sum().backward()
    assert not x.grad.is_cuda and x.grad.tolist() == [3, 0, 3, 0]


def test_a_module_trains_as_on_the_cpu():
    host = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.LayerNorm(8), torch.nn.GELU(), torch.nn.Linear(8, 1))
    device, x = copy.deepcopy(copy.deepcopy(host).cuda()), torch.randn(5, 4)
    for model, batch, last in ((host, x, lambda y: y + 1), (device, x.cuda(), Plus.apply)):
        optimizer = torch.optim.Adam(model.parameters(), 0.1)
        last(model(batch)).square().mean().backward()
        optimizer.step()
    assert device[0].weight.is_cuda and device[0].weight.grad.is_cuda
    torch.testing.assert_close(device[0].weight.cpu(), host[0].weight)


def test_generators_repeat():
    draws = [torch.randn(3, device="cuda", generator=torch.Generator("cuda").manual_seed(5)) for _ in range(2)]
    assert torch.equal(*draws) and isinstance(torch.Generator(), torch.Generator)


def test_autocast_uses_a_gpus_types():
    x = torch.ones(4, 4, device="cuda")
    with torch.autocast("cuda"):
        assert torch.is_autocast_enabled() and (x @ x).dtype == torch.float16
        assert (x @ x).softmax(0).dtype == torch.float32


def test_half_precision_sums_are_made_in_f32():
    x, gradient = torch.randn(2, 2048, 64, device="cuda").half()

    def weight_gradient(dtype):
        weight = torch.ones(64, device="cuda", dtype=dtype, requires_grad=True)
        torch.nn.functional.layer_norm(x.to(dtype), (64,), weight).backward(gradient.to(dtype))
        return weight.grad

    torch.testing.assert_close(weight_gradient(torch.float16), weight_gradient(torch.float64).half())


def test_a_library_kernel_for_cuda_is_called():
    library = torch.library.Library("layer_test", "DEF")
    library.define("step(Tensor x) -> Tensor")
    library.impl("step", plus, "CUDA")
    library.impl("step", lambda x: x - 1, "CPU")

    @torch.library.custom_op("layer_test::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        assert x.is_cuda
        return plus(plus(x))

    x = torch.zeros(1)
    assert (torch.ops.layer_test.step(x.cuda()).item(), torch.ops.layer_test.step(x).item()) == (1, -1)
    assert twice(x.cuda()).item() == 2


def test_compiled_code_runs_both_passes():
    model, x = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Softmax(1)).cuda(), torch.randn(4, 16).cuda()
    gradients = []
    for run in (model, torch.compile(model)):
        result = run(x)
        gradients.append(torch.autograd.grad(result.square().sum(), model[0].weight)[0])
        assert result.is_cuda and gradients[-1].is_cuda
    torch.testing.assert_close(*gradients)


def test_what_is_lacking_is_named():
    with pytest.raises(NotImplementedError, match="graphs"):
        torch.cuda.CUDAGraph()


def test_the_autotuner_restores_arrays_and_stores_no_times(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CC", "false")
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["out"], cache_results=True)(add)
    x = np.zeros(16, np.float32)
    tuned[(1,)](x, x, 16, 1.5)
    assert (x == 1.5).all() and not [name for _, _, names in os.walk(tmp_path) for name in names if "autotune" in name]
    assert triton.testing.do_bench(lambda: tuned[(1,)](x, x, 16, 1.5)) > 0


@pytest.mark.consan_expect("uninitialized")
def test_an_empty_tensor_is_unwritten():
    plus(torch.empty(8, device="cuda"))


def test_the_value_of_fresh_memory_can_be_written_too():
    assert plus(torch.empty(8, device="cuda", dtype=torch.int16).fill_(0x7FFF), -1).max() == 0x7FFE


@pytest.mark.consan_expect("out-of-bounds")
def test_an_access_beside_a_view_is_reported():
    x = torch.zeros(64, device="cuda")
    add[(1,)](x[:8], torch.zeros(64, device="cuda"), 16, 1)


@pytest.mark.consan_expect("race/no-sync")
def test_torchs_own_operations_race_across_streams():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = torch.ones(8, device="cuda")
    plus(x)


def test_an_event_orders_streams():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = plus(torch.ones(8, device="cuda"))
    side.record_event().wait()
    assert (x + 1).sum() == 24


@triton.jit
def wait_for(flag):
    while tl.atomic_add(flag, 0) == 0:
        pass


@pytest.mark.consan_expect("hang")
def test_a_hang_ends_only_its_test():
    wait_for[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))


def test_the_device_works_after_a_hang():
    assert plus(torch.zeros(1, device="cuda")).item() == 1
