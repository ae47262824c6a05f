"""Autocast for "cuda" is the CPU's, with a GPU's default type and its list of what runs in f32."""

import functools
from typing import Any

import torch

IN_F32 = {
    *("softmax", "log_softmax", "layer_norm", "group_norm", "rms_norm", "sum", "prod", "cumsum", "cumprod", "norm"),
    *("exp", "expm1", "log", "log10", "log2", "log1p", "pow", "__pow__", "rsqrt", "reciprocal", "softplus"),
    *("logsumexp", "cosh", "sinh", "tan", "acos", "asin", "erfinv"),
}


def as_on_gpu(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    if getattr(function, "__name__", "") not in IN_F32 or kwargs.get("dtype"):
        return args
    halves = (torch.float16, torch.bfloat16)
    return tuple(a.float() if isinstance(a, torch.Tensor) and a.dtype in halves else a for a in args)


def install() -> None:
    construct = torch.autocast.__init__

    @functools.wraps(construct)
    def init(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        construct(self, device_type, dtype, *args, **kwargs)

    torch.autocast.__init__ = init
    is_enabled, get_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    torch.is_autocast_enabled = lambda device="cuda": is_enabled("cpu" if device == "cuda" else device)
    torch.get_autocast_dtype = lambda device: get_dtype(
        "cpu" if device == "cuda" and torch.is_autocast_enabled("cpu") else device
    )
    torch.get_autocast_gpu_dtype = lambda: torch.get_autocast_dtype("cuda")
