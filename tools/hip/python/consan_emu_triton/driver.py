"""AMD's driver for Triton, on our HIP library, for NumPy arrays and for the tensors of our layer over torch."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from triton.backends.amd import compiler as amd_compiler
from triton.backends.amd import driver as amd

from consan_emu import library
from consan_emu.autotuning import run_once

from . import launcher
from .arrays import Tensor, on_device, wrapped

MAX_THREADS, LOCAL_BYTES, REGISTERS = 0, 3, 4  # hipFunction_attribute


def _accept_arrays() -> None:
    from triton.runtime import jit

    make_binder = jit.create_function_from_signature

    def make_array_binder(*signature: Any) -> Callable[..., Any]:
        bind = make_binder(*signature)
        return lambda *values, **named: bind(*wrapped(values), **{name: wrapped(v) for name, v in named.items()})

    def is_within_2gb(value: Any) -> bool:
        if hasattr(value, "ptr_range"):
            return bool(value.ptr_range() < 2**31)
        return hasattr(value, "untyped_storage") and value.untyped_storage().nbytes() < 2**31

    jit.create_function_from_signature = make_array_binder
    amd_compiler.HIPBackend.is_within_2gb = staticmethod(is_within_2gb)


class Utils:
    @staticmethod
    def load_binary(name: str, code: bytes, shared: int, device: int) -> tuple[int, ...]:
        module = library.answer("hipModuleLoadData", code)
        function = library.answer("hipModuleGetFunction", module, name.encode())
        registers, local, threads = (
            library.answer("hipFuncGetAttribute", which, function) for which in (REGISTERS, LOCAL_BYTES, MAX_THREADS)
        )
        return module, function, registers, local // 4, threads

    @staticmethod
    def unload_module(module: int) -> None:
        library.hip("hipModuleUnload", module)

    @staticmethod
    def get_device_properties(device: int) -> dict[str, Any]:
        names = {
            "max_shared_mem": "shared_memory_per_block",
            "max_num_regs": "regs_per_block",
            "multiprocessor_count": "multi_processor_count",
            "sm_clock_rate": "clock_rate",
            "mem_clock_rate": "memory_clock_rate",
            "mem_bus_width": "memory_bus_width",
            "warpSize": "warp_size",
            "max_threads_per_sm": "max_threads_per_multi_processor",
        }
        return {"arch": library.settings().target, **{key: library.device_property(n) for key, n in names.items()}}

    @functools.cached_property
    def create_tdm_descriptor(self) -> Any:
        return amd.HIPUtils().create_tdm_descriptor


class _StockLauncher(amd.HIPLauncher):
    """For gfx1250's tensor descriptors and the profiler's scratch memory. Triton builds it with the C compiler."""

    def __init__(self, source: Any, metadata: Any) -> None:
        amd.HIPUtils()
        super().__init__(source, metadata)

    def __call__(self, *arguments: Any) -> None:
        arguments = wrapped(arguments)
        bases = (getattr(value, "base", value) for value in arguments)
        with on_device([base for base in bases if isinstance(base, Tensor)]):
            super().__call__(*arguments)


def _launcher_for(source: Any, metadata: Any) -> Any:
    is_unusual = getattr(metadata, "tensordesc_meta", None) or getattr(metadata, "profile_scratch_size", 0)
    return (_StockLauncher if is_unusual else launcher.Launcher)(source, metadata)


def _current_stream(device: object = None) -> int:
    streams = sys.modules.get("consan_emu.streams")
    return int(streams.current.stream.cuda_stream) if streams else 0


def _has_rocm_torch() -> bool:
    """Such a torch runs on our HIP library through AMD's own driver."""
    return "torch" in sys.modules and bool(sys.modules["torch"].version.hip) and "consan_emu.cuda" not in sys.modules


class Driver(amd.HIPDriver):
    def __init__(self) -> None:
        self.utils = Utils()
        self.launcher_cls = _launcher_for
        self.get_current_device = lambda: 0
        self.set_current_device = lambda device: None
        self.get_current_stream = _current_stream
        self.get_device_capability = lambda device=None: tuple(map(library.device_property, ("major", "minor")))
        _accept_arrays()

    @staticmethod
    def is_active() -> bool:
        return "CONSAN_EMU_SESSION" in os.environ and not _has_rocm_torch()

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cuda", 0) if "torch" in sys.modules else "cpu"

    def get_benchmarker(self) -> Callable[..., Any]:
        return run_once


if "CONSAN_EMU_SESSION" in os.environ:
    amd.HIPDriver.is_active = staticmethod(_has_rocm_torch)
