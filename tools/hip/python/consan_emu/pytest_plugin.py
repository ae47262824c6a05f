"""Fails each test that causes a finding. pytest loads this by itself under `consan-emu --`."""

import ctypes
import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from .library import LAUNCH_FAILURE, HipError, hip

MARKER = "consan_expect"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(*rules, reason): consan-emu must find these, and sets them aside")
    if "CONSAN_EMU_SESSION" in os.environ:
        config.pluginmanager.register(Blame())


class Blame:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        hip("consanBeginTests")

    @staticmethod
    def _take(name: str, expected: dict[str, str]) -> dict[str, Any]:
        answer = ctypes.c_char_p()
        hip("consanEndTest", name.encode(errors="replace"), json.dumps(expected).encode(), ctypes.byref(answer))
        return dict(json.loads(answer.value or b""))

    def _judge(self, item: pytest.Item, phase: str, outcome: Any) -> None:
        markers = item.iter_markers(MARKER)
        expected = {rule: str(m.kwargs.get("reason", "its test expects it")) for m in markers for rule in m.args}
        answer = self._take(item.nodeid, expected)
        self._seen.update(answer["seen"])
        texts = [finding["text"] for finding in answer["findings"] if finding["fails"]]
        for finding in answer["findings"]:
            if not finding["fails"]:
                item.add_report_section(phase, "consan-emu", finding["text"])
        raised = outcome.exception
        was_stopped = isinstance(raised, HipError) and raised.status == LAUNCH_FAILURE
        if was_stopped and answer["seen"] and not texts:
            outcome.force_result(None)
        if phase == "call" and not raised:
            texts += [f"consan-emu found no {rule}, which this test expects" for rule in expected.keys() - self._seen]
        if texts and isinstance(raised, Exception | pytest.fail.Exception | pytest.skip.Exception | None):
            also = f"The test also raised {raised!r}" if raised and not was_stopped else ""
            outcome.force_exception(pytest.fail.Exception("".join(texts) + also, pytrace=False))

    def pytest_collection_finish(self) -> None:
        self._take("", {})  # what modules did as they were imported is no test's fault

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._seen.clear()
        self._judge(item, "setup", (yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._judge(item, "call", (yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._judge(item, "teardown", (yield))
