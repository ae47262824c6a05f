"""A launch with NumPy arrays for its buffers and its expected outputs, as the tool's flags."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

WMMA_ERROR = 1e-3  # on gfx11 even small integers do not sum exactly


@dataclass
class Launch:
    code: Path
    grid: int | tuple[int, ...]
    arguments: list[np.ndarray | str]  # an array, or what --arg takes
    expected: dict[int, np.ndarray | str]  # by argument: an array, or what --expect takes
    block: int | tuple[int, ...] | None = None
    tolerance: float = 0  # both relative and absolute
    more: list[str] = field(default_factory=list)

    def flags(self, folder: Path, checked: bool = True) -> list[str]:
        """They name files that this writes in `folder`."""

        def spelled(value: np.ndarray | str, name: str) -> str:
            if isinstance(value, str):
                return value
            np.save(folder / name, value)
            return f"@{folder / name}"

        words = [str(self.code), *self.more]
        for flag, extents in (("--grid", self.grid), ("--block", self.block)):
            words += [flag, ",".join(map(str, np.atleast_1d(extents)))] if extents else []
        for number, value in enumerate(self.arguments):
            words += ["--arg", spelled(value, f"argument{number}.npy")]
        for number, value in self.expected.items() if checked else ():
            words += ["--expect", f"{number}={spelled(value, f'expected{number}.npy')}"]
        return words + ["--rtol", str(self.tolerance), "--atol", str(self.tolerance)] * bool(checked and self.tolerance)


def small_integers(seed: int, shape: int | tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Sums of their products are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape, dtype=np.int8).astype(dtype)


def normal(seed: int, shape: int | tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    return np.asarray(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)).astype(dtype)


def softmax_of(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x.astype(float) - x.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def causal_attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float) -> np.ndarray:
    """Each is [head, position, dimension]."""
    scores = q.astype(np.float32) @ k.astype(np.float32).transpose(0, 2, 1) * scale
    weights = softmax_of(np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf))
    return np.asarray(weights.astype(np.float32) @ v.astype(np.float32))
