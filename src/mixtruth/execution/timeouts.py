"""The timeout for locks and cluster workers."""

import os

from mixtruth.core.errors import InputError

DEFAULT_TIMEOUT_SECONDS = 30.0


def get_timeout_seconds() -> float:
    """Return `MIXTRUTH_WAIT`: the seconds to wait for a lock, or for a cluster's first worker."""
    value = os.environ.get("MIXTRUTH_WAIT")
    try:
        return float(value or DEFAULT_TIMEOUT_SECONDS)
    except ValueError:
        raise InputError(
            f"MIXTRUTH_WAIT must be a number of seconds, not {value!r}.", code="invalid_timeout"
        ) from None
