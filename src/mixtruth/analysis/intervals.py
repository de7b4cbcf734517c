"""The intervals of an estimate as matrices."""

import pandas as pd

from mixtruth.core.estimates import Estimate


def get_interval_bounds(estimate: Estimate) -> list[pd.DataFrame]:
    """Return the lower and the upper bounds, shaped as `estimate.values`; NaN if there is none."""
    values = estimate.values
    return [
        estimate.details.reindex(values.index, columns=[f"{name}_{bound}" for name in values])
        .set_axis(values.columns, axis=1)
        .astype(float)
        for bound in ("low", "high")
    ]
