"""Python runs this at its start under `consan-emu --`. It only arranges to be told of imports, then runs the user's."""

import importlib
import os
import sys


def _run_users_own() -> None:
    here = os.path.dirname(__file__)
    ours, path = sys.modules.pop(__name__), sys.path[:]
    sys.path[:] = others = [folder for folder in path if os.path.abspath(folder) != here]
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path[:] = path if sys.path == others else [here, *sys.path]
        sys.modules.setdefault(__name__, ours)


if "CONSAN_EMU_SESSION" in os.environ and sys.version_info >= (3, 10):  # noqa: UP036
    importlib.import_module("consan_emu.imports").watch()
_run_users_own()
