"""A Dask cluster whose workers share no file system with the client.

A task's exception is re-raised unchanged. Every other failure is a `ClusterError`, so that it is
never attributed to a method.
"""

import logging
import os
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle

from mixtruth.core.digests import get_code_version
from mixtruth.core.errors import ClusterError, InputError, MixtruthError
from mixtruth.execution.timeouts import get_timeout_seconds

RESPONSE_TIMEOUT_SECONDS = 10
POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._thread_count = 0
        self._polled_at = -POLL_SECONDS

    def get_thread_count(self) -> int:
        """Return the current number of worker threads, polled at most every `POLL_SECONDS`."""
        if time.monotonic() - self._polled_at >= POLL_SECONDS:
            try:
                threads = self._client.nthreads(callback_timeout=RESPONSE_TIMEOUT_SECONDS)
            except Exception:  # an unreachable scheduler raises many exception types
                threads = {}
            self._thread_count, self._polled_at = sum(threads.values()), time.monotonic()
        return self._thread_count

    def submit(self, function: Callable[[Any], Any], item: Any) -> Callable[[], Any]:
        """Start a task, and return the function that waits for its result."""
        # The input is embedded in the task instead of scattered, so the scheduler can resubmit it
        # if a worker dies. It is pickled so that only a worker deserialises it.
        task, version = cloudpickle.dumps((function, item)), get_code_version()

        def run_on_worker() -> tuple[Any, Exception | None]:
            from mixtruth.core.digests import get_code_version as get_worker_version

            if get_worker_version() != version:
                raise RuntimeError(f"a worker has mixtruth {get_worker_version()}, not {version}")
            task_function, argument = pickle.loads(task)
            try:
                return task_function(argument), None
            except Exception as error:
                return None, error

        with self._translate_errors():
            future = self._client.submit(run_on_worker, key=f"mixtruth-{os.urandom(8).hex()}")
        return partial(self._get_result, future)

    def _get_result(self, future: Any) -> Any:
        with self._translate_errors():
            result, error = self._wait_for_result(future)
        if error:
            raise error
        return result

    def _wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`. Raise after `MIXTRUTH_WAIT` seconds without workers."""
        no_worker_since = None
        while True:
            try:
                return future.result(timeout=POLL_SECONDS)
            except TimeoutError:
                if self.get_thread_count():
                    no_worker_since = None
                elif no_worker_since is None:
                    no_worker_since = time.monotonic()
                    log.warning("Waiting for a worker at %s.", self._address)
                elif time.monotonic() - no_worker_since > get_timeout_seconds():
                    raise ClusterError(
                        f"The scheduler at {self._address} has had no worker for "
                        f"{get_timeout_seconds():g} seconds. Start some with `dask worker` and "
                        "repeat the command; finished runs are kept. If workers wait in a queue, "
                        "raise MIXTRUTH_WAIT.",
                        code="no_workers",
                    ) from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except MixtruthError:
            raise
        except Exception as error:
            cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
            raise ClusterError(
                f"The cluster at {self._address} lost a task: {cause}. Check that its scheduler "
                "runs and that its workers have this mixtruth and enough memory, then repeat the "
                "command; finished runs are kept.",
                code="task_lost",
            ) from error


@contextmanager
def connect_cluster(address: str) -> Iterator[Cluster]:
    try:
        import dask
        import distributed
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. In the checkout, run: pip install ".[dask]"',
            code="missing_dependency",
        ) from error
    try:
        client = distributed.Client(address, timeout=RESPONSE_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints.",
            code="scheduler_unreachable",
        ) from error
    # Dask logs a lost scheduler with long tracebacks, which ClusterError makes redundant.
    dask_log = logging.getLogger("distributed.client")
    was_disabled, dask_log.disabled = dask_log.disabled, True
    try:
        with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            yield Cluster(client, address)
    finally:
        dask_log.disabled = was_disabled
