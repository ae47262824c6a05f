"""Launches a compiled kernel. It packs the arguments itself, so that no C compiler is needed."""

import contextlib
import ctypes
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from consan_emu.library import hip
from consan_emu.places import Here

from . import arrays

FLOATS = {"fp16": "e", "fp32": "f", "f32": "f", "fp64": "d"}
Argument = tuple[str, str, Any]  # its name, its type in Triton's signature, and its value


class _Launches:
    are_waiting = False


def finish_launches() -> None:
    """A launch runs at once, unless it waits for another."""
    if _Launches.are_waiting:
        _Launches.are_waiting = False
        hip("consanRun")


def _flattened(name: str, kind: Any, value: Any) -> Iterator[Argument]:
    if isinstance(kind, tuple):
        for number, member in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{number}]", *member)
    elif kind.startswith("tensordesc"):
        yield name, "*", value.base
        sizes = (*value.shape, *value.strides)
        yield from ((name, "i64", size) for size in (*sizes, getattr(value, "padding", "") == "nan", *sizes))
    elif kind != "constexpr":
        yield name, kind, value


def _bits(kind: str, value: Any) -> int:
    if kind[0] == "*":
        return value if isinstance(value, int) else 0 if value is None else int(value.data_ptr())
    if kind == "bf16":
        return _bits("fp32", value) >> 16
    if kind not in FLOATS:
        return int(value) & (1 << 64) - 1
    number = ctypes.c_float(value).value if FLOATS[kind] == "f" else value
    return int.from_bytes(struct.pack(FLOATS[kind], number), "little")


def _memory_of(value: Any) -> Any:
    """The tensor or array behind a pointer argument, which triton.reinterpret may have wrapped; or None."""
    while type(value).__name__ in ("TensorWrapper", "TensorDescriptor"):
        value = value.base
    return value if hasattr(value, "shape") else None


def _label(name: str, memory: Any) -> dict[str, str]:
    if memory is None:
        return {"argument_name": name}
    shape = "x".join(map(str, memory.shape)) or "1"
    return {"argument_name": name, "tensor": f"{shape} {str(memory.dtype).removeprefix('torch.')}"}


def _views(names: Sequence[str], tensors: Sequence[Any], afterwards: contextlib.ExitStack) -> list[int]:
    """The spans in each storage of which some part is in none."""
    import torch

    from consan_emu import compiling, storage

    spans: dict[int, list[int]] = {}
    whole = set()
    for name, tensor in zip(names, tensors, strict=True):
        base = storage.base_of(tensor)
        if base not in storage.sizes:
            # Compiled code, and a backward pass, make tensors where no mode sees them.
            is_unseen = compiling.region.is_compiled or torch._C._current_autograd_node()
            if base and not is_unseen and not storage.is_pinned(tensor):
                raise ValueError(f"Pointer argument {name} cannot be accessed from Triton (cpu tensor?)")
            if base and base not in whole:
                hip("hipHostRegister", base, tensor.untyped_storage().nbytes(), 0)
                afterwards.callback(hip, "hipHostUnregister", base)
            whole.add(base)
            continue
        start, end = storage.span_of(tensor)
        spans.setdefault(base, []).extend((start, end))
        if end - start == storage.sizes[base] or compiling.region.is_compiled:
            whole.add(base)
    return [edge for base, edges in spans.items() if base not in whole for edge in edges]


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        names = getattr(getattr(source, "fn", None), "arg_names", ())
        self._signature = [
            (key if isinstance(key, str) else names[key] if key < len(names) else f"argument {key}", kind)
            for key, kind in source.signature.items()
        ]
        self._metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, function: int, *rest: Any) -> None:
        _, launch_metadata, enter_hook, exit_hook, *values = rest
        pairs = zip(self._signature, arrays.wrapped(tuple(values)), strict=True)
        arguments = [flat for (name, kind), value in pairs for flat in _flattened(name, kind, value)]
        if enter_hook:
            enter_hook(launch_metadata)
        torch = sys.modules.get("torch")
        if x * y * z:
            with torch._C.DisableTorchFunction() if torch else contextlib.nullcontext():
                self._launch((x, y, z), stream, function, arguments)
        if exit_hook:
            exit_hook(launch_metadata)

    def _launch(self, grid: tuple[int, int, int], stream: int, function: int, arguments: list[Argument]) -> None:
        memories = [_memory_of(value) if kind[0] == "*" else None for _, kind, value in arguments]
        labels = [_label(name, memory) for (name, _, _), memory in zip(arguments, memories, strict=True)]
        copied = [memory for memory in memories if isinstance(memory, arrays.Tensor)]
        tensors = [(a[0], m) for a, m in zip(arguments, memories, strict=True) if hasattr(m, "untyped_storage")]
        # What the script printed comes before what the kernel prints, and survives a fault.
        sys.stdout.flush()
        with Here(arguments=labels), contextlib.ExitStack() as afterwards:
            if copied:
                afterwards.enter_context(arrays.on_device(copied))
            has_layer = tensors and "consan_emu.storage" in sys.modules
            views = _views([name for name, _ in tensors], [t for _, t in tensors], afterwards) if has_layer else []
            # Two pointers to scratch memory follow the kernel's own arguments.
            words = [*(_bits(kind, value) for _, kind, value in arguments), 0, 0]
            self._call(grid, stream, function, words, views)

    def _call(self, grid: tuple[int, int, int], stream: int, function: int, words: list[int], views: list[int]) -> None:
        metadata, count = self._metadata, len(words)
        buffer = ctypes.create_string_buffer(1 << (8 * (2 * count + len(views))).bit_length())
        start = ctypes.addressof(buffer)
        struct.pack_into(f"{2 * count + len(views)}Q", buffer, 0, *words, *range(start, start + 8 * count, 8), *views)
        cluster = getattr(metadata, "num_ctas", 1)
        request = struct.pack(  # struct script_launch
            "4Q8I",
            *(function, stream or 0, start + 8 * count, start + 16 * count, len(views) // 2),
            *(grid[0] * cluster, *grid[1:], metadata.num_warps * metadata.warp_size, metadata.shared, cluster),
            metadata.launch_cooperative_grid,
        )
        _Launches.are_waiting |= not hip("consanLaunch", request)
