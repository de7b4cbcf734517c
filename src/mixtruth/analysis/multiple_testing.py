"""Multiple-testing corrections."""

import numpy as np
from numpy.typing import ArrayLike


def adjust_holm(p_values: ArrayLike) -> np.ndarray:
    """Return Holm-adjusted `p_values`. A NaN does not count as a test, and stays NaN."""
    from statsmodels.stats.multitest import multipletests

    adjusted = np.array(p_values, dtype=float)
    is_tested = ~np.isnan(adjusted)
    if is_tested.any():
        adjusted[is_tested] = multipletests(adjusted[is_tested], method="holm")[1]
    return adjusted
