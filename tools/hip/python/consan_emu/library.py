"""Our HIP library, through ctypes."""

import ctypes
import functools
import os
import struct
from typing import Any, NamedTuple

NOT_READY, OUT_OF_MEMORY, LAUNCH_FAILURE = 600, 2, 719


class HipError(RuntimeError):
    def __init__(self, call: str, status: int) -> None:
        super().__init__(f"{call}: {library().hipGetErrorString(status).decode()}")
        self.status = status


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(os.path.join(os.environ["CONSAN_EMU_LIBRARY_FOLDER"], "libamdhip64.so"))
    loaded.hipGetErrorString.restype = ctypes.c_char_p
    return loaded


def hip(call: str, *arguments: Any) -> bool:
    """Integers are passed as 64 bits. False means not ready."""
    status = getattr(library(), call)(*[ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments])
    if status and status != NOT_READY:
        raise HipError(call, status)
    return not status


def answer(call: str, *arguments: Any) -> int:
    """Of a call that gives a number through its first argument."""
    number = ctypes.c_uint64()
    hip(call, ctypes.byref(number), *arguments)
    return number.value


class Settings(NamedTuple):
    target: str
    autotune_configs: int  # 0: all


@functools.cache
def settings() -> Settings:
    target, configs = ctypes.c_char_p(), ctypes.c_uint32()
    hip("consanSettings", ctypes.byref(target), ctypes.byref(configs))
    return Settings((target.value or b"").decode(), configs.value)


@functools.cache
def device_property(name: str) -> int:
    """A number from hipDeviceProp_t, by the name that torch gives it."""
    fields = {
        "total_memory": ("Q", 288),
        "shared_memory_per_block": ("Q", 296),
        "regs_per_block": ("i", 304),
        "warp_size": ("i", 308),
        "max_threads_per_block": ("i", 320),
        "clock_rate": ("i", 348),
        "major": ("i", 360),
        "minor": ("i", 364),
        "multi_processor_count": ("i", 388),
        "memory_clock_rate": ("i", 608),
        "memory_bus_width": ("i", 612),
        "L2_cache_size": ("i", 616),
        "max_threads_per_multi_processor": ("i", 624),
        "shared_memory_per_multiprocessor": ("Q", 640),
        "regs_per_multiprocessor": ("i", 648),
        "shared_memory_per_block_optin": ("Q", 696),
    }
    if name not in fields:
        raise AttributeError(f"consan-emu's device has no property {name}")
    properties = ctypes.create_string_buffer(1472)
    hip("hipGetDevicePropertiesR0600", properties, 0)
    return int(struct.unpack_from(fields[name][0], properties, fields[name][1])[0])
