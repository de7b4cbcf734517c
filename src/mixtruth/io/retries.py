"""Retrying HTTP requests with exponential backoff."""

import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime

import requests
import tenacity

from mixtruth.core.errors import DownloadError

MAX_ATTEMPTS = 6
INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 300.0
# NCBI and GitHub both send 403 while they throttle a client.
_TRANSIENT_CLIENT_ERRORS = (403, 408, 429)


class TransientError(DownloadError):
    """A failed request that may succeed if it is retried."""

    def __init__(self, message: str, *, code: str = "error", retry_after: float = 0.0) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


def raise_for_transient_status(response: requests.Response) -> None:
    status = response.status_code
    if status in _TRANSIENT_CLIENT_ERRORS or status >= 500:
        retry_after = _parse_retry_after(response.headers.get("Retry-After", ""))
        raise TransientError(f"HTTP status {status}", code="http_error", retry_after=retry_after)


def call_with_retries[Result](
    call: Callable[[], Result], error_types: tuple[type[Exception], ...] = (TransientError,)
) -> Result:
    """Retry `call` on `error_types`, and re-raise the last error after `MAX_ATTEMPTS`."""
    backoff = tenacity.wait_exponential(INITIAL_BACKOFF_SECONDS)

    def compute_delay(state: tenacity.RetryCallState) -> float:
        retry_after = getattr(state.outcome and state.outcome.exception(), "retry_after", 0.0)
        return min(max(backoff(state), retry_after), MAX_BACKOFF_SECONDS)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(error_types),
        wait=compute_delay,
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        reraise=True,
    )
    return retrying(call)


def _parse_retry_after(retry_after: str) -> float:
    """Return the delay in seconds for a Retry-After header, which is a number or a date."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0.0
