"""Launches @triton.jit kernels on NumPy arrays, with no torch. Triton finds it by itself under `consan-emu -- python`.

Each launch copies its arrays to the device, runs, and copies them back. An array that Triton must see before the
launch, such as the base of a TensorDescriptor, is given as `tensor(array)`.
"""

from .arrays import Tensor as tensor

__all__ = ["tensor"]
