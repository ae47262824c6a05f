"""What torch's own operations do with device tensors. They run at once on the CPU, into device memory."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from consan_emu_triton import launcher

from . import storage
from .library import hip
from .places import Here
from .streams import Stream, current

EMPTY = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
RESIZING = {"resize_", "resize_as_"}
# These take only a shape from their tensor, or only some of its elements.
NO_READ = ("empty", "new_", "zeros_like", "ones_like", "full_like", "rand_like", "randn_like", "resize", "set_")
PARTIAL = ("index", "_index", "scatter", "gather", "masked_", "embedding", "put", "take")
WAITING = {"_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2"}  # the host needs their result

# A GPU sums these in f32, and torch's CPU code does not. Past the first result, a norm's and attention's are f32.
SUMMING = {
    *("mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "convolution", "convolution_backward"),
    *("native_layer_norm_backward", "native_group_norm_backward", "native_batch_norm_backward", "cumsum", "sum"),
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data", "embedding_dense_backward"),
    *("mean", "nll_loss_forward", "_scaled_dot_product_flash_attention_for_cpu_backward"),
}
KEEPING_F32 = {"native_layer_norm", "_scaled_dot_product_flash_attention_for_cpu"}
HALVES = (torch.float16, torch.bfloat16)


class _Wish(threading.local):
    on_device: bool | None = None  # what the script's call has asked for
    by_default = False  # where a tensor goes that is made from none


wish = _Wish()


def tensors_in(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def _written(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
    schema = operation._schema
    if not schema.is_mutable or torch.Tag.inplace_view in operation.tags:
        return []
    given = dict(zip((argument.name for argument in schema.arguments), args, strict=False), **kwargs)
    return list(tensors_in(given.get(a.name) for a in schema.arguments if a.alias_info and a.alias_info.is_write))


def _show_accesses(tensors: Iterable[torch.Tensor], writes: bool) -> None:
    """With one stream nothing can race, and only the first write to a tensor from torch.empty is news."""
    for tensor in tensors:
        base = storage.base_of(tensor)
        if base not in (storage.sizes if Stream.are_several else storage.unwritten if writes else ()):
            continue
        start, end = storage.span_of(tensor)
        if end - start != tensor.numel() * tensor.element_size():
            continue
        with Here():
            hip("consanAccess", current.stream.cuda_stream, start, end - start, writes)
        if writes and end - start == storage.sizes[base]:
            storage.unwritten.discard(base)


def _with_f32_sums(operation: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    half = next((tensor.dtype for tensor in tensors_in(args) if tensor.dtype in HALVES), None)
    if half is None or operation._schema.is_mutable or kwargs.get("dtype"):
        return operation(*args, **kwargs)

    def widened(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.float() if value.dtype is half else value
        return torch.float32 if value is half else value

    def narrowed(value: Any) -> Any:
        return value.to(half) if value is not None and value.dtype is torch.float32 else value

    result = operation(*map(widened, args), **{key: widened(value) for key, value in kwargs.items()})
    if not isinstance(result, tuple):
        return narrowed(result)
    return (narrowed(result[0]), *result[1:]) if name in KEEPING_F32 else tuple(map(narrowed, result))


def _with_out_dtype(operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Only a GPU build has the matrix products that take `out_dtype`."""
    *tensors, dtype = args
    factors = {key: value for key, value in kwargs.items() if key != "out"}
    wide = [tensor.float() if tensor.dtype in HALVES else tensor for tensor in tensors]
    result = operation.overloadpacket.default(*wide, **factors).to(dtype)
    return kwargs["out"].resize_as_(result).copy_(result) if "out" in kwargs else result


def _run_on_device(operation: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    launcher.finish_launches()
    outs = [args[0]] if name in RESIZING else list(tensors_in(kwargs.values())) if operation._schema.is_mutable else []
    # Device storage cannot grow, so a tensor that may have to visits the host.
    growing = [t for t in outs if storage.is_on_device(t) and (name in RESIZING or not t.numel())]
    for tensor in growing:
        storage.rehouse(tensor, False)
    if name.endswith("mm") and operation._overloadname in ("dtype", "dtype_out"):
        result = _with_out_dtype(operation, args, kwargs)
    elif name in SUMMING or name in KEEPING_F32:
        result = _with_f32_sums(operation, name, args, kwargs)
    else:
        result = operation(*args, **kwargs)
    for tensor in growing:
        storage.rehouse(tensor, True)
    return result


class Placing(TorchDispatchMode):
    """It sees the operations of a backward pass too, which no Python code calls."""

    def __torch_dispatch__(self, operation: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            inputs = list(tensors_in((*args, *kwargs.values())))
            bases = {storage.base_of(tensor) for tensor in inputs}
            uses_device = not storage.sizes.keys().isdisjoint(bases)
            on_device = wish.on_device if wish.on_device is not None else uses_device if inputs else wish.by_default
        if operation.is_view or not (uses_device or on_device) or operation.namespace == "profiler":
            return operation(*args, **kwargs)
        name = operation._opname
        result = _run_on_device(operation, name, args, kwargs)
        with torch._C.DisableTorchFunction():
            results = tensors_in((result,)) if on_device else ()
            made = [t for t in results if storage.can_rehouse(t) and not any(t is given for given in inputs)]
            made = [
                t for t in made if (base := storage.base_of(t)) not in storage.sizes and not (base and base in bases)
            ]
            for tensor in made:
                storage.rehouse(tensor, True, name in EMPTY)
            if operation.namespace == "aten":
                self._take_part_in_order(name, inputs, _written(operation, args, kwargs), made)
                if uses_device and (name in WAITING or not on_device):
                    current.stream.synchronize()
        return result

    @staticmethod
    def _take_part_in_order(
        name: str, inputs: list[torch.Tensor], written: list[torch.Tensor], made: list[torch.Tensor]
    ) -> None:
        is_partial = name.startswith(PARTIAL)
        if Stream.are_several and not is_partial and not name.startswith(NO_READ):
            _show_accesses((t for t in inputs if not any(t is other for other in written)), False)
        _show_accesses([*([] if is_partial else written), *([] if name in EMPTY else made)], True)
