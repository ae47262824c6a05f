"""torch.cuda, for one emulated device. What is not here raises an error that names it."""

import contextlib
import sys
from types import FrameType, FunctionType, ModuleType
from typing import Any, NoReturn

import torch

from . import library, storage
from .functions import is_cuda
from .streams import DEFAULT, DEVICE, Event, Stream, current


class Properties:
    is_integrated = is_multi_gpu_board = 0

    def __init__(self) -> None:
        self.gcnArchName = library.settings().target
        self.name = f"consan-emu {self.gcnArchName}"

    def __getattr__(self, name: str) -> int:
        return library.device_property(name)


class _Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()
        self.idx = 0 if device not in (None, -1) and is_cuda(device) else -1


class _GeneratorType(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class Generator(torch._C.Generator, metaclass=_GeneratorType):
    """It draws the CPU's numbers, so a seed gives other values than on a GPU."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls, "cpu") if is_cuda(device) else torch._C.Generator(device)

    def __init__(self, device: Any = "cpu") -> None:
        pass

    @property
    def device(self) -> torch.device:
        return DEVICE


def _lack(name: str) -> NoReturn:
    raise NotImplementedError(f"consan-emu's layer over torch lacks {name}")


def _lack_the_caller() -> NoReturn:
    """torch calls this before all that needs a real runtime."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_back.f_globals["__name__"].startswith("torch.cuda"):
        frame = frame.f_back
    _lack(f"what {frame.f_globals['__name__']}.{frame.f_code.co_name} asks of the GPU's runtime")


def _nothing(*_: object, **__: object) -> None:
    return None


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _reset_peak(device: object = None) -> None:
    storage.Usage.peak = storage.Usage.now


def _set_device(device: Any) -> None:
    is_cuda(device)


def _set_stream(stream: Stream) -> None:
    current.stream = stream


def _memory(device: object = None) -> tuple[int, int]:
    total = library.device_property("total_memory")
    return total - storage.Usage.now, total


def _synchronize(device: object = None) -> None:
    library.hip("hipDeviceSynchronize")


_SHARED: dict[str, Any] = {  # with torch.accelerator
    "device_count": lambda: 1,
    "synchronize": _synchronize,
    "current_stream": lambda device=None: current.stream,
    "set_stream": _set_stream,
    "empty_cache": _nothing,
    "reset_peak_memory_stats": _reset_peak,
    **dict.fromkeys(("memory_allocated", "memory_reserved"), lambda device=None: storage.Usage.now),
    **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), lambda device=None: storage.Usage.peak),
}
_CUDA: dict[str, Any] = {
    **_SHARED,
    **dict.fromkeys(("is_available", "is_initialized"), lambda: True),
    **dict.fromkeys(("init", "ipc_collect", "seed", "seed_all"), _nothing),
    **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
    "_lazy_init": _lack_the_caller,
    "current_device": lambda: 0,
    "set_device": _set_device,
    "device": _Device,
    "device_of": lambda tensor: _Device(tensor.device),
    "get_device_properties": lambda device=None: Properties(),
    "get_device_name": lambda device=None: Properties().name,
    "get_device_capability": lambda device=None: (Properties().major, Properties().minor),
    "get_arch_list": lambda: [library.settings().target],
    "is_bf16_supported": lambda including_emulation=True: True,
    "is_current_stream_capturing": lambda: False,
    "mem_get_info": _memory,
    "reset_max_memory_allocated": _reset_peak,
    "get_rng_state": lambda device="cuda": torch.get_rng_state(),
    "get_rng_state_all": lambda: [torch.get_rng_state()],
    "set_rng_state": lambda state, device="cuda": torch.set_rng_state(state),
    "set_rng_state_all": lambda states: torch.set_rng_state(next(iter(states))),
    "default_generators": (torch.default_generator,),
    "Stream": Stream,
    "ExternalStream": lambda stream_ptr, device=None: Stream(handle=stream_ptr),
    "Event": Event,
    "default_stream": lambda device=None: DEFAULT,
    "stream": lambda stream: stream or contextlib.nullcontext(),
}

_ACCELERATOR: dict[str, Any] = {
    **_SHARED,
    "is_available": lambda: True,
    "current_accelerator": lambda check_available=False: torch.device("cuda"),
    "current_device_index": lambda: 0,
    "set_device_index": _set_device,
}


class _Graph:
    def __init__(self, *_: object, **__: object) -> None:
        _lack("CUDA graphs")


def _replace(module: ModuleType, members: dict[str, Any]) -> None:
    """torch.compile knows a function by its identity and its name, so each member gets one of its own."""
    for name, member in members.items():
        if isinstance(member, FunctionType):
            member = FunctionType(member.__code__, member.__globals__, name, member.__defaults__)
            member.__qualname__ = name
        setattr(module, name, member)


def install() -> None:
    torch.version.hip, torch.version.cuda = "7.1.0", None
    torch.Generator = Generator
    _replace(torch.cuda, {**_CUDA, "CUDAGraph": _Graph, "graph": _Graph})
    _replace(torch.cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark"), _nothing))
    _replace(torch.accelerator, _ACCELERATOR)
