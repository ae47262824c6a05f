"""Device tensors. Each is a CPU tensor whose storage is an allocation of the emulator's, at its device address."""

import ctypes
import os
import sys
from typing import Any

import torch

from .library import OUT_OF_MEMORY, HipError, answer, hip

_storage_of = torch._C.TensorBase.untyped_storage
_PLAIN = (torch.Tensor, torch.nn.Parameter)

sizes: dict[int, int] = {}  # of the live allocations, by address
unwritten: set[int] = set()  # those that came from torch.empty


class Usage:
    now = peak = 0


class _Allocation:
    """The storage holds it, so it is freed with the last tensor."""

    def __init__(self, size: int, is_unwritten: bool) -> None:
        self.address = 0
        try:
            self.address = answer("consanTensorAllocate", size, is_unwritten)
        except HipError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            raise torch.OutOfMemoryError(f"HIP out of memory: tried to allocate {size} bytes") from None
        self.process = os.getpid()
        sizes[self.address] = size
        if is_unwritten:
            unwritten.add(self.address)
        Usage.now += size
        Usage.peak = max(Usage.peak, Usage.now)

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if is_finalizing() or not self.address or self.process != os.getpid():
            return
        size = sizes.pop(self.address)
        unwritten.discard(self.address)
        Usage.now -= size
        hip("consanTensorFree", self.address, size)


def _new_storage(size: int, is_unwritten: bool) -> torch.UntypedStorage:
    allocation = _Allocation(size, is_unwritten)
    storage = torch._C._construct_storage_from_data_pointer(allocation.address, torch.device("cpu"), size)
    storage.allocation = allocation  # torch keeps a storage's Python object for as long as the storage
    return storage


def base_of(tensor: torch.Tensor) -> int:
    """The address of its storage, or 0 if it has none."""
    if type(tensor) not in _PLAIN and tensor.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return 0
    try:
        return int(_storage_of(tensor).data_ptr())
    except (RuntimeError, NotImplementedError):  # sparse, or wrapped by vmap
        return 0


def is_on_device(tensor: torch.Tensor) -> bool:
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return is_on_device(torch._C._functorch.get_unwrapped(tensor))
    return base_of(tensor) in sizes


def pin(tensor: torch.Tensor) -> torch.Tensor:
    """Kernels may then use it, though it stays on the host."""
    _storage_of(tensor).is_page_locked = True
    return tensor


def is_pinned(tensor: torch.Tensor) -> bool:
    return bool(base_of(tensor)) and hasattr(_storage_of(tensor), "is_page_locked")


def rehouse(tensor: torch.Tensor, on_device: bool, is_unwritten: bool = False) -> None:
    """Gives the tensor new storage with the same bytes. Nothing else may share the old one."""
    with (
        torch._C._DisableTorchDispatch(),
        torch._C.DisableTorchFunction(),
        torch._C._AutoDispatchBelowADInplaceOrView(),
    ):
        old = _storage_of(tensor)
        new = _new_storage(old.nbytes(), is_unwritten) if on_device else torch.UntypedStorage(old.nbytes())
        if not is_unwritten:
            ctypes.memmove(new.data_ptr(), old.data_ptr(), old.nbytes())
        tensor.set_(new, tensor.storage_offset(), tensor.shape, tensor.stride())


def can_rehouse(tensor: torch.Tensor) -> bool:
    return type(tensor) in _PLAIN and tensor.layout is torch.strided and tensor.is_cpu and not tensor._is_zerotensor()


def span_of(tensor: torch.Tensor) -> tuple[int, int]:
    """From its first byte to just past its last."""
    start = tensor.data_ptr()
    if not tensor.numel():
        return start, start
    last = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.element_size()
