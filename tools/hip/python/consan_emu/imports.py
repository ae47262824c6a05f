"""Adapts torch and Triton just after each is imported, so that a program that uses neither pays nothing."""

from __future__ import annotations

import importlib
import sys

TYPE_CHECKING = False  # `typing` takes longer to import than all of this
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A module, and ours whose `install` is then called.
_ADAPTERS = {"torch": "torch_layer", "triton": "autotuning", "torch._inductor.runtime.triton_helpers": "inductor"}


class _Loader:
    def __init__(self, loader: Any, adapter: str) -> None:
        self._loader, self._adapter = loader, adapter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        if self._adapter == "torch_layer" and module.version.hip:  # a ROCm build runs on our HIP library by itself
            return
        importlib.import_module(f"{__package__}.{self._adapter}").install()


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path if name in _ADAPTERS else ():
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            if (spec := finder.find_spec(name, path, target)) is not None:
                loader: Any = _Loader(spec.loader, _ADAPTERS[name])
                spec.loader = spec.loader and loader
                return spec
        return None


def watch() -> None:
    sys.meta_path.insert(0, _Finder())
