"""AMD's driver for Triton, with NumPy in the place of torch."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from triton.backends.amd import compiler as amd_compiler
from triton.backends.amd import driver as amd

from .arrays import Tensor, is_array, on_device


def _wrapped(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_wrapped, value))
    return Tensor(value) if is_array(value) else value


def _tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, tuple):
        return [tensor for member in value for tensor in _tensors_in(member)]
    base = getattr(value, "base", value)  # of a descriptor, or of triton.reinterpret
    return [base] if isinstance(base, Tensor) else []


def _accept_arrays() -> None:
    from triton.runtime import jit

    make_binder = jit.create_function_from_signature

    def make_array_binder(*signature: Any) -> Callable[..., Any]:
        bind = make_binder(*signature)
        return lambda *values, **named: bind(*_wrapped(values), **{name: _wrapped(v) for name, v in named.items()})

    jit.create_function_from_signature = make_array_binder
    amd_compiler.HIPBackend.is_within_2gb = staticmethod(lambda a: hasattr(a, "ptr_range") and a.ptr_range() < 2**31)


class Launcher(amd.HIPLauncher):
    def __call__(self, *arguments: Any) -> None:
        arguments = _wrapped(arguments)
        # What the script printed comes before what the kernel prints, and survives a fault.
        sys.stdout.flush()
        with on_device(_tensors_in(arguments)):
            super().__call__(*arguments)


def _run_once(launch: Callable[[], object], quantiles: Sequence[float] | None = None, **_: object) -> Any:
    """An emulator's times say nothing, so the autotuner has each configuration checked, and keeps the first."""
    launch()
    return [1.0] * len(quantiles) if quantiles else 1.0


class Driver(amd.HIPDriver):
    def __init__(self) -> None:
        self.utils = amd.HIPUtils()
        self.launcher_cls = Launcher
        self.get_current_device = lambda: 0
        self.set_current_device = lambda device: None
        self.get_current_stream = lambda device: 0
        _accept_arrays()

    @staticmethod
    def is_active() -> bool:
        """A torch that is built for ROCm runs on our HIP library through AMD's own driver."""
        return "CONSAN_EMU_SESSION" in os.environ and not amd.HIPDriver.is_active()

    def get_active_torch_device(self) -> str:
        return "cpu"

    def get_benchmarker(self) -> Callable[..., Any]:
        return _run_once
