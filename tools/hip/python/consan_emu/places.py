"""Tells the library where in the script a launch or an operation comes from."""

import json
import os
import sys
import threading
from types import FrameType
from typing import Any

from .library import hip

MOST_FRAMES = 4
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = tuple(f"{os.sep}{name}{os.sep}" for name in ("triton", "torch", "_pytest", "pluggy"))


class _Tuning(threading.local):
    configuration = ""


tuning = _Tuning()


def _is_users(path: str) -> bool:
    package = path.rpartition("-packages")[2] if "-packages" in path else ""
    return not (path.startswith((_OURS, "<")) or package.startswith(_LIBRARIES))


def _stack() -> list[dict[str, Any]]:
    frames: list[dict[str, Any]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(frames) < MOST_FRAMES:
        code = frame.f_code
        if _is_users(code.co_filename):
            frames.append({"function": code.co_name, "file": code.co_filename, "line": frame.f_lineno})
        elif code.co_name == "pytest_pyfunc_call":
            break
        frame = frame.f_back
    return frames


class Here:
    """Within it, calls of the library carry this place and `details`."""

    def __init__(self, **details: Any) -> None:
        self._description = {"host": _stack(), **details}
        if tuning.configuration:
            self._description["configuration"] = tuning.configuration

    def __enter__(self) -> None:
        hip("consanSetPlace", json.dumps(self._description).encode())

    def __exit__(self, *_: object) -> None:
        hip("consanSetPlace", None)
