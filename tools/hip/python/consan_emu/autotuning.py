"""Triton's autotuner and timer. An emulator's times say nothing, so each configuration is checked once, and the first
that runs is kept."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import library
from .places import tuning


def run_once(
    fn: Callable[[], object],
    warmup: object = None,
    rep: object = None,
    grad_to_none: object = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    fn()
    library.hip("hipDeviceSynchronize")
    count = len(quantiles) if quantiles else 1
    return [1.0] * count if count > 1 or return_mode == "all" else 1.0


def install() -> None:
    import triton.testing
    from triton.runtime.autotuner import Autotuner

    from consan_emu_triton.arrays import wrapped

    bench, run = Autotuner._bench, Autotuner.run

    @functools.wraps(bench)
    def bench_in_turn(self: Any, *args: Any, config: Any, **meta: Any) -> Any:
        if 0 < library.settings().autotune_configs <= self.configs_run:
            return [math.inf] * 3
        tuning.configuration = str(config)
        self.do_bench = run_once
        times = bench(self, *args, config=config, **meta)
        self.configs_run += times[0] < math.inf
        tuning.configuration = ""
        return times

    @functools.wraps(run)
    def run_tuned(self: Any, *args: Any, **kwargs: Any) -> Any:
        # Triton's cache would hand our times to a run on a real GPU.
        self.cache_results, self.configs_run = False, 0
        before = tuning.configuration
        try:
            return run(self, *wrapped(args), **{name: wrapped(value) for name, value in kwargs.items()})
        finally:
            tuning.configuration = before

    def choose(self: Any, config: Any) -> None:
        tuning.configuration = str(config)
        vars(self)["best_config"] = config

    Autotuner._bench, Autotuner.run = bench_in_turn, run_tuned
    Autotuner.best_config = property(lambda self: vars(self).get("best_config"), choose)
    triton.testing.do_bench = run_once
    triton.testing.do_bench_cudagraph = lambda fn, rep=None, *args, **kwargs: run_once(fn, None, rep, *args, **kwargs)
