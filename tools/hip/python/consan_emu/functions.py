"""torch's Python interface as a script sees it: "cuda" in its arguments, and in the answers about a tensor."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from . import autocast, storage
from .operations import Placing, tensors_in, wish
from .streams import DEVICE

Tensor = torch.Tensor
CPU = torch.device("cpu")


def is_cuda(device: Any) -> bool:
    if isinstance(device, torch.device | str):
        device = torch.device(device)
        if device.type != "cuda":
            return False
        device = device.index or 0
    if type(device) is not int:
        return False
    if device:
        raise RuntimeError(f"HIP error: invalid device ordinal {device}: consan-emu's torch has one device")
    return True


@contextlib.contextmanager
def wishing(on_device: bool | None, by_default: bool) -> Iterator[None]:
    before = wish.on_device, wish.by_default
    wish.on_device, wish.by_default = on_device, by_default
    try:
        yield
    finally:
        wish.on_device, wish.by_default = before


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, to_device: bool) -> Tensor:
        context.to_device = to_device
        with wishing(to_device, to_device), torch._C.DisableTorchFunction():
            return tensor.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return moved(gradient, not context.to_device), None


def moved(tensor: Tensor, to_device: bool) -> Tensor:
    return tensor if storage.is_on_device(tensor) == to_device else _Move.apply(tensor, to_device)


def _to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    other = kwargs.get("other", args[0] if args and isinstance(args[0], Tensor) else None)
    device = kwargs.get("device", args[0] if args and isinstance(args[0], str | int | torch.device) else None)
    if other is None and device is None:
        return tensor.to(*args, **kwargs)
    to_device = storage.is_on_device(other) if other is not None else is_cuda(device)
    if other is None and to_device:
        args, kwargs = (args, {**kwargs, "device": CPU}) if "device" in kwargs else ((CPU, *args[1:]), kwargs)
    result = tensor.to(*args, **kwargs)
    return moved(result, to_device) if result.is_cpu else result


def _type(tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda." if storage.is_on_device(tensor) else "torch.")
    if isinstance(dtype, torch.dtype):
        return tensor.type(dtype, *args, **kwargs)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    return moved(tensor.type(name.replace(".cuda", ""), *args, **kwargs), ".cuda" in name)


def _numpy(tensor: Tensor, *, force: bool = False) -> Any:
    if storage.is_on_device(tensor) and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy it first.")
    return moved(tensor, False).numpy(force=force)


def _tolist(tensor: Tensor) -> Any:
    return moved(tensor.detach(), False).tolist()


def _deepcopy(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    copy = tensor.__deepcopy__(memo)
    if storage.is_on_device(tensor) and not storage.is_on_device(copy):
        storage.rehouse(copy, True)
    return copy


def _pin_memory(tensor: Tensor, *_: Any, **__: Any) -> Tensor:
    if storage.is_on_device(tensor):
        raise RuntimeError("cannot pin a tensor of cuda:0: only dense CPU tensors can be pinned")
    return tensor if storage.is_pinned(tensor) else storage.pin(tensor.clone())


def _repr(tensor: Tensor, **options: Any) -> str:
    text = moved(tensor.detach(), False).__repr__(**options) if storage.is_on_device(tensor) else None
    return f"{text[:-1]}, device='cuda:0')" if text else tensor.__repr__(**options)


_ANSWERS: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: lambda t: DEVICE if storage.is_on_device(t) else t.device,
    Tensor.is_cuda.__get__: storage.is_on_device,
    Tensor.is_cpu.__get__: lambda t: t.is_cpu and not storage.is_on_device(t),
    Tensor.get_device: lambda t: 0 if storage.is_on_device(t) else -1,
    Tensor.cuda: lambda t, device=None, *_, **__: moved(t, is_cuda(0 if device is None else device)),
    Tensor.cpu: lambda t, *args, **kwargs: moved(t.cpu(*args, **kwargs), False),
    Tensor.to: _to,
    Tensor.type_as: lambda t, other: _to(t, other),
    Tensor.type: _type,
    Tensor.numpy: _numpy,
    Tensor.tolist: _tolist,
    Tensor.__deepcopy__: _deepcopy,
    Tensor.__repr__: _repr,
    Tensor.pin_memory: _pin_memory,
    Tensor.is_pinned: lambda t, *_, **__: storage.is_pinned(t),
    Tensor.record_stream: lambda t, stream: None,  # no memory is used again
}
# These only describe a tensor, and are by far the most frequent.
_PLAIN = {Tensor.shape.__get__, Tensor.dtype.__get__, Tensor.data_ptr, Tensor.stride, Tensor.size, Tensor.numel}


def _on_asked_device(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    on_device = is_cuda(kwargs["device"])
    with wishing(on_device, on_device):
        result = function(*args, **{**kwargs, "device": CPU if on_device else kwargs["device"]})
    if not isinstance(result, Tensor) or storage.is_on_device(result) == on_device or not storage.can_rehouse(result):
        return result
    # torch.tensor and its kin build their result where no mode sees it, or hand back their argument.
    if any(result is given for given in args):
        return moved(result, on_device)
    storage.rehouse(result, on_device)
    return result


def call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function in _PLAIN:
        return function(*args, **kwargs)
    if function in _ANSWERS:
        return _ANSWERS[function](*args, **kwargs)
    if kwargs.get("pin_memory"):
        return storage.pin(call(function, args, {**kwargs, "pin_memory": False}))
    if kwargs.get("device") is not None:
        return _on_asked_device(function, args, kwargs)
    uses_device = any(map(storage.is_on_device, tensors_in((*args, *kwargs.values()))))
    if uses_device and torch.is_autocast_enabled("cpu"):
        args = autocast.as_on_gpu(function, args, kwargs)
    with wishing(None, uses_device):
        return function(*args, **kwargs)


class Answering(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        return call(function, args, kwargs or {})


@contextlib.contextmanager
def layer() -> Iterator[None]:
    """For the script's own code, where torch calls it with the modes off or on a new thread."""
    with contextlib.ExitStack() as modes:
        if not any(isinstance(mode, Answering) for mode in _get_current_function_mode_stack()):
            modes.enter_context(Answering())
        if not any(isinstance(mode, Placing) for mode in _get_current_dispatch_mode_stack()):
            modes.enter_context(Placing())
        yield
