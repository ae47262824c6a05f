"""NumPy arrays as Triton's arguments, and their copies on the device."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from consan_emu.library import hip

TO_DEVICE, TO_HOST = 1, 2


def is_array(value: object) -> bool:
    return hasattr(value, "__array_interface__") and hasattr(value, "base") and type(value).__hash__ is None


def _span(array: Any) -> tuple[int, int]:
    start: int = array.ctypes.data
    if not array.size:
        return start, start
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
    return start + sum(r for r in reaches if r < 0), start + sum(r for r in reaches if r > 0) + array.itemsize


class Tensor:
    """What Triton asks of a tensor. A view brings along all of the array that it is cut from."""

    def __init__(self, array: Any) -> None:
        if not array.dtype.isnative:
            raise TypeError(f"an array of {array.dtype.str} is not in the device's byte order")
        self.array, self.shape, self.dtype = array, array.shape, array.dtype.name
        whole = array
        while is_array(whole.base):
            whole = whole.base
        self.start, self.end = _span(whole)
        # Until a launch, an address that is aligned as the device's will be: Triton compiles for that.
        self.address: int = array.ctypes.data

    def data_ptr(self) -> int:
        return self.address

    def ptr_range(self) -> int:
        return self.end - self.start

    def stride(self) -> list[int]:
        return [stride // self.array.itemsize for stride in self.array.strides]

    def element_size(self) -> int:
        return int(self.array.itemsize)

    # For the autotuner's restore_value and reset_to_zero.
    def clone(self) -> "Tensor":
        return Tensor(self.array.copy())

    def copy_(self, other: "Tensor") -> None:
        self.array[...] = other.array

    def zero_(self) -> None:
        self.array[...] = 0

    def __getattr__(self, name: str) -> Any:
        """A grid or a hook may ask what it would of the array."""
        if name.startswith("_") or name in ("array", "base"):
            raise AttributeError(name)
        return getattr(self.array, name)


def wrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(wrapped, value))
    return Tensor(value) if is_array(value) else value


def _overlapping(tensors: Sequence[Tensor]) -> list[list[Tensor]]:
    """Groups that share memory, in the order of the arguments, which does not change from run to run."""
    groups: list[list[Tensor]] = []
    for tensor in sorted(tensors, key=lambda t: t.start):
        if groups and tensor.start < max(other.end for other in groups[-1]):
            groups[-1].append(tensor)
        else:
            groups.append([tensor])
    return sorted(groups, key=lambda group: min(map(tensors.index, group)))


@contextlib.contextmanager
def on_device(tensors: Sequence[Tensor]) -> Iterator[None]:
    with contextlib.ExitStack() as afterwards:
        for group in _overlapping(tensors):
            start, size = group[0].start, max(tensor.end for tensor in group) - group[0].start
            pointer, misalignment = ctypes.c_uint64(), start % 16
            hip("hipMalloc", ctypes.byref(pointer), misalignment + size)
            afterwards.callback(hip, "hipFree", pointer.value)
            copy = pointer.value + misalignment
            hip("hipMemcpy", copy, start, size, TO_DEVICE)
            if any(tensor.array.flags.writeable for tensor in group):
                afterwards.callback(hip, "hipMemcpy", start, copy, size, TO_HOST)
            for tensor in group:
                tensor.address = copy + tensor.array.ctypes.data - start
        yield
        hip("hipDeviceSynchronize")
