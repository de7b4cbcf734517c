"""Worker pools of local threads or Dask workers, which give identical results."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from mixtruth.core.errors import MixtruthError

MAX_THREADS = 8  # each holds a block of samples, and memory bandwidth runs out before cores do


@dataclass(frozen=True)
class WorkerPool:
    submit: Callable[[Callable[[Any], Any], Any], Callable[[], Any]]
    """Starts a function on an item, and returns a callable that waits for the result."""
    get_thread_count: Callable[[], int]
    is_remote: bool

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Yield the results in order. The number of items in flight is bounded, to limit memory."""
        items = iter(items)
        first_items = list(islice(items, 2))
        if not self.is_remote and min(self.get_thread_count(), len(first_items)) < 2:
            yield from map(function, chain(first_items, items))
            return
        in_flight: deque[Callable[[], Any]] = deque()
        for item in chain(first_items, items):
            in_flight.append(self.submit(function, item))
            if len(in_flight) > 2 * max(self.get_thread_count(), 2):
                yield in_flight.popleft()()
        while in_flight:
            yield in_flight.popleft()()


@contextmanager
def open_pool(scheduler: str | None = None) -> Iterator[WorkerPool]:
    if scheduler:
        from mixtruth.execution.cluster import connect_cluster

        with connect_cluster(scheduler) as cluster:
            yield WorkerPool(cluster.submit, cluster.get_thread_count, is_remote=True)
        return
    from threadpoolctl import threadpool_limits

    requested_count = os.environ.get("OMP_NUM_THREADS", "")
    thread_count = (
        int(requested_count)
        if requested_count.isdecimal()
        else min(os.process_cpu_count() or 1, MAX_THREADS)
    )
    # Blocks are the unit of parallel work; BLAS threads inside them would only compete.
    with threadpool_limits(1), ThreadPoolExecutor(max(thread_count, 1)) as executor:
        yield WorkerPool(
            lambda *task: executor.submit(*task).result, lambda: thread_count, is_remote=False
        )


@contextmanager
def restore_keyboard_interrupt() -> Iterator[None]:
    """Raise `KeyboardInterrupt` where DuckDB, Arrow or numba wrapped it in another exception."""
    try:
        yield
    except MixtruthError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            if re.search(r"KeyboardInterrupt|Query interrupted", repr(cause)):
                raise KeyboardInterrupt from None
            cause = cause.__context__
        raise
