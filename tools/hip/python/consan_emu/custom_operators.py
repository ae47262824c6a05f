"""torch.library. To the dispatcher every tensor is the CPU's, so one CPU kernel chooses between the script's two."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import storage
from .functions import layer
from .operations import tensors_in

Kernel = Callable[..., Any]


def _in_layer(kernel: Kernel) -> Kernel:
    @functools.wraps(kernel)
    def run(*args: Any, **kwargs: Any) -> Any:
        tensors = list(tensors_in((*args, *kwargs.values())))
        if tensors and not any(map(storage.is_on_device, tensors)):
            return kernel(*args, **kwargs)
        with layer():
            return kernel(*args, **kwargs)

    return run


def _chooser(name: str, kernels: dict[str, Kernel]) -> Kernel:
    def choose(*args: Any, **kwargs: Any) -> Any:
        tensors = list(tensors_in((*args, *kwargs.values())))
        key = "CUDA" if (any(map(storage.is_on_device, tensors)) if tensors else "CUDA" in kernels) else "CPU"
        if key not in kernels:
            raise NotImplementedError(f"Could not run '{name}' with arguments from the '{key}' backend.")
        return kernels[key](*args, **kwargs)

    return choose


def install() -> None:
    register = torch.library.Library.impl

    @functools.wraps(register)
    def impl(self: Any, op_name: Any, fn: Kernel, dispatch_key: str = "", **options: Any) -> None:
        key = dispatch_key or self.dispatch_key
        module = getattr(fn, "__module__", None) or ""
        is_torchs = module.startswith("torch.") and module != "torch._library.custom_ops"
        if fn is torch.library.fallthrough_kernel or self.ns == "aten" or is_torchs or key == "Meta":
            register(self, op_name, fn, dispatch_key, **options)
        elif key in ("CPU", "CUDA"):
            name = str(op_name).rpartition("::")[2]
            kernels = vars(self).setdefault("kernels_by_device", {}).setdefault(name, {})
            if not kernels:
                register(self, op_name, _chooser(f"{self.ns}::{name}", kernels), "CPU", **options)
            kernels[key] = _in_layer(fn)
        else:
            register(self, op_name, _in_layer(fn), "AutogradCPU" if key == "AutogradCUDA" else dispatch_key, **options)

    torch.library.Library.impl = impl
