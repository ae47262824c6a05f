"""Triton wants a compiler beside each driver. AMD's does the work, so this one takes no target."""

from triton.backends.amd import compiler as amd


class NoBackend(amd.HIPBackend):
    @staticmethod
    def supports_target(target: object) -> bool:
        return False
