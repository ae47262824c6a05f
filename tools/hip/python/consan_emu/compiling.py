"""torch.compile. With our modes off it sees CPU tensors, for which Inductor is told to make Triton kernels."""

import contextlib
import functools
import importlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import functions, storage
from .operations import Placing, tensors_in


class _Region(threading.local):
    is_compiled = False


region = _Region()


class _AllOnCpu(TorchFunctionMode):
    """Dynamo traces this, so it does no more than it must."""

    def __torch_function__(self, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function == torch.Tensor.is_cuda.__get__:
            return True
        if function == torch.Tensor.cuda:
            return args[0]
        if function == torch.Tensor.to and len(args) > 1 and isinstance(args[1], str | torch.device):
            args = (args[0], "cpu", *args[2:])
        if kwargs.get("device") is not None:
            kwargs = {**kwargs, "device": "cpu"}
        return function(*args, **kwargs)


_ALL_ON_CPU = _AllOnCpu()


@contextlib.contextmanager
def _modes_off() -> Iterator[None]:
    stack = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())]
    placing = [torch._C._pop_torch_dispatch_stack(None) for _ in range(torch._C._len_torch_dispatch_stack())]
    for mode in reversed(placing):
        if not isinstance(mode, Placing):
            torch._C._push_on_torch_dispatch_stack(mode)
    is_available, torch.cuda.is_available = torch.cuda.is_available, lambda: False
    has_accelerator, torch.accelerator.is_available = torch.accelerator.is_available, lambda: False
    region.is_compiled = True
    try:
        with _ALL_ON_CPU:
            yield
    finally:
        region.is_compiled = False
        torch.cuda.is_available, torch.accelerator.is_available = is_available, has_accelerator
        while torch._C._len_torch_dispatch_stack():
            torch._C._pop_torch_dispatch_stack(None)
        for mode in reversed(placing):
            torch._C._push_on_torch_dispatch_stack(mode)
        for mode in reversed(stack):
            torch._C._push_on_torch_function_stack(mode)


def _outside_the_layer(compiled: Callable[..., Any], model: Any) -> Callable[..., Any]:
    @functools.wraps(compiled)
    def run(*args: Any, **kwargs: Any) -> Any:
        if region.is_compiled:
            return compiled(*args, **kwargs)
        owner = getattr(model, "__self__", model)
        own = owner.parameters() if isinstance(owner, torch.nn.Module) else ()
        tensors = list(tensors_in((*torch.utils._pytree.tree_leaves((args, kwargs)), *own)))
        on_device = not tensors or any(map(storage.is_on_device, tensors))
        with _modes_off():
            result = compiled(*args, **kwargs)
        return torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: _placed(tensor, on_device), result)

    return run


def _placed(tensor: torch.Tensor, on_device: bool) -> torch.Tensor:
    if tensor.grad_fn and storage.is_on_device(tensor) != on_device and storage.can_rehouse(tensor):
        storage.rehouse(tensor, on_device)  # a move would take its gradient to the host
    return functions.moved(tensor, on_device)


def install() -> None:
    compile_ = torch.compile

    @functools.wraps(compile_)
    def compile_for_emulator(model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(compile_for_emulator, **options)
        with contextlib.nullcontext() if region.is_compiled else _modes_off():
            importlib.import_module("torch._inductor.runtime.triton_helpers")  # inductor.py follows it
            compiled = compile_(model, **options)
        if not isinstance(compiled, torch.nn.Module):
            return _outside_the_layer(compiled, model)
        compiled.forward = _outside_the_layer(compiled.forward, model)
        return compiled

    torch.compile = compile_for_emulator
