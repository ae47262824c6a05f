"""Inductor's Triton back end for CPU tensors, pointed at the emulated GPU."""

import os
import sys
from typing import Any

import torch

from . import library


def _properties(kind: Any, device: object) -> Any:
    number = library.device_property
    names = ("major", "regs_per_multiprocessor", "max_threads_per_multi_processor", "warp_size")
    return kind(
        type="hip",
        index=0,
        multi_processor_count=number("multi_processor_count"),
        cc=library.settings().target,
        **{name: number(name) for name in names},
    )


def _empty(size: Any, stride: Any, dtype: torch.dtype) -> torch.Tensor:
    from . import storage

    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        tensor = torch.empty_strided(size, stride, dtype=dtype)
    # Extern kernels write these where no mode sees it.
    storage.rehouse(tensor, True)
    return tensor


def install() -> None:
    if "consan_emu.torch_layer" not in sys.modules:
        return
    from torch._dynamo import device_interface
    from torch._functorch import config as functorch_config
    from torch._inductor import config
    from torch._inductor.runtime import cache_dir_utils, hints, triton_helpers

    from .streams import current

    # Its caches do not know the target, and must not be taken for those of a real run.
    folder = os.path.join(cache_dir_utils.cache_dir(), f"consan-emu-{library.settings().target}")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
    config.cpu_backend = "triton"
    config.compile_threads = 1
    config.autotune_local_cache = config.use_static_cuda_launcher = config.triton.autotune_pointwise = False
    config.dynamic_scale_rblock = False
    functorch_config.force_non_lazy_backward_lowering = True
    hints.DeviceProperties.create = classmethod(_properties)
    triton_helpers.set_driver_to_cpu = triton_helpers.set_driver_to_gpu = lambda: None
    torch._C._dynamo.guards._empty_strided_cpu = _empty
    gpu = device_interface.CudaInterface
    gpu.get_raw_stream = device_interface.CpuInterface.get_raw_stream = lambda *_: current.stream.cuda_stream
    gpu.exchange_device = gpu.maybe_exchange_device = staticmethod(lambda index: 0)
    device_interface.CpuInterface.raise_if_triton_unavailable = staticmethod(lambda device=None: None)
