"""Puts the layer in place, once torch has been imported."""

import functools
import threading
from typing import Any

import torch
import torch.utils._device

from . import autocast, compiling, cuda, custom_operators, functions, storage
from .operations import Placing

# torch frees a mode as it pops it, unless something else holds it.
_ANSWERING, _PLACING = functions.Answering(), Placing()


def _wrap_backward() -> None:
    run = torch.autograd._engine_run_backward

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        with functions.layer():
            return run(*args, **kwargs)

    torch.autograd._engine_run_backward = run_backward


def _wrap_default_device() -> None:
    """Its mode lies under ours, so it would add "cuda" after we have taken it out."""
    constructors = torch.utils._device._device_constructors()

    def with_device(self: Any, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in constructors and kwargs.get("device") is None:
            return functions.call(function, args, {**kwargs, "device": self.device})
        return function(*args, **kwargs)

    torch.utils._device.DeviceContext.__torch_function__ = with_device


def _wrap_threads() -> None:
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_in_layer(thread: threading.Thread) -> None:
        with functions.layer():
            start(thread)

    threading.Thread._bootstrap_inner = start_in_layer  # type: ignore[attr-defined]


def _wrap_load() -> None:
    """A saved tensor does not say that it was on the device, so it goes there only by map_location."""
    load = torch.load

    @functools.wraps(load)
    def load_onto(f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not functions.is_cuda(map_location):
            return load(f, map_location, *args, **kwargs)
        loaded = load(f, "cpu", *args, **kwargs)
        for tensor in torch.utils._pytree.tree_leaves(loaded):
            if isinstance(tensor, torch.Tensor) and storage.can_rehouse(tensor):
                storage.rehouse(tensor, True)
        return loaded

    torch.load = load_onto


def install() -> None:
    for part in (cuda, autocast, custom_operators, compiling):
        part.install()
    _wrap_backward()
    _wrap_default_device()
    _wrap_threads()
    _wrap_load()
    torch._C._push_on_torch_function_stack(_ANSWERING)
    torch._C._push_on_torch_dispatch_stack(_PLACING)
