"""torch.cuda's streams and events, as HIP's."""

from __future__ import annotations

import ctypes
import threading
from typing import Any

import torch

from .library import answer, hip

NON_BLOCKING, DISABLE_TIMING = 1, 2
DEVICE = torch.device("cuda", 0)


class Stream:
    device, device_index = DEVICE, 0
    are_several = False

    def __init__(self, device: object = None, priority: int = 0, *, handle: int | None = None) -> None:
        self.priority, self._is_owned = priority, handle is None
        self.cuda_stream = self.stream_id = (
            answer("hipStreamCreateWithFlags", NON_BLOCKING) if handle is None else handle
        )
        self._before: list[Stream] = []
        Stream.are_several |= self.cuda_stream != 0

    def __del__(self, call: Any = hip) -> None:
        if self._is_owned:
            call("hipStreamDestroy", self.cuda_stream)

    def is_capturing(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def __enter__(self) -> Stream:
        self._before.append(current.stream)
        current.stream = self
        return self

    def __exit__(self, *_: object) -> None:
        current.stream = self._before.pop()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        self.wait_event(stream.record_event())

    def query(self) -> bool:
        return hip("hipStreamQuery", self.cuda_stream)

    def synchronize(self) -> None:
        hip("hipStreamSynchronize", self.cuda_stream)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1


class Event:
    device = DEVICE

    def __init__(self, enable_timing: bool = False, blocking: bool = False, **_: object) -> None:
        self.cuda_event = answer("hipEventCreateWithFlags", 0 if enable_timing else DISABLE_TIMING)

    def __del__(self, call: Any = hip) -> None:
        call("hipEventDestroy", self.cuda_event)

    def record(self, stream: Stream | None = None) -> None:
        hip("hipEventRecord", self.cuda_event, (stream or current.stream).cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        hip("hipStreamWaitEvent", (stream or current.stream).cuda_stream, self.cuda_event, 0)

    def query(self) -> bool:
        return hip("hipEventQuery", self.cuda_event)

    def synchronize(self) -> None:
        hip("hipEventSynchronize", self.cuda_event)

    def elapsed_time(self, end_event: Event) -> float:
        """Virtual: it counts instructions."""
        milliseconds = ctypes.c_float()
        hip("hipEventElapsedTime", ctypes.byref(milliseconds), self.cuda_event, end_event.cuda_event)
        return milliseconds.value


DEFAULT = Stream(handle=0)


class _Current(threading.local):
    stream = DEFAULT


current = _Current()
