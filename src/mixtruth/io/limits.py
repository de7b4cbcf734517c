"""Input size limits, which exceed the largest public cohorts."""

from mixtruth.core.errors import InputError

LIMITS = {
    "rows": 20_000_000,
    "values": 1_500_000_000,
    "bytes of text": 30_000_000_000,
    "bytes in one line": 16_000_000,
    "bytes in a small table": 500_000_000,
    "bytes in a workbook": 1_000_000_000,
    "bytes of R data": 12_000_000_000,
    "cells in a sheet": 50_000_000,
}


def check_size(source_name: str, limit_name: str, size: float) -> None:
    """Raise `InputError` if `size` exceeds `LIMITS[limit_name]`."""
    if size > LIMITS[limit_name]:
        raise InputError(
            f"{source_name} is too large: it exceeds the limit of {LIMITS[limit_name]:,} "
            f"{limit_name}. Check that it is the correct file, or split it.",
            code="input_too_large",
        )
