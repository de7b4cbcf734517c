"""Timers that the benchmarks share."""

import time
from collections.abc import Callable

import numpy as np


def measure_seconds(call: Callable[[], object], repeats: int = 3) -> np.ndarray:
    """Return the minimum CPU and wall time of `call` over `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = np.array([time.process_time(), time.perf_counter()])
        call()
        times.append([time.process_time(), time.perf_counter()] - start)
    return np.min(times, axis=0)


def measure_cpu_seconds(call: Callable[[], object], repeats: int = 3) -> float:
    return float(measure_seconds(call, repeats)[0])
