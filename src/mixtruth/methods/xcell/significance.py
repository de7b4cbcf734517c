"""xCell's significance: beta distributions for the score of a type that is absent.

A table of nulls has the columns `table`, `cell_type`, `shape1`, `shape2` and `max`. A row defines
1.001 * max * Beta(shape1, shape2) or, if any of the three is zero, the constant 0.001.
"""

import numpy as np
import pandas as pd

MIN_SCORE = 0.001
_SUPPORT_FACTOR = 1.001


def fit_nulls(scores: pd.DataFrame, table: int = 0) -> pd.DataFrame:
    """Fit a null to each column of samples x types, from scores of samples without that type.

    NaN entries are ignored.
    """
    rows = [
        (table, name, *fit_beta_null(column.dropna().to_numpy())) for name, column in scores.items()
    ]
    return pd.DataFrame(rows, columns=["table", "cell_type", "shape1", "shape2", "max"])


def fit_beta_null(scores: np.ndarray) -> tuple[float, float, float]:
    """Return `shape1`, `shape2` and `max` by maximum likelihood, or zeros for constant `scores`."""
    from scipy import stats

    if len(scores) < 2 or scores.std(ddof=1) < MIN_SCORE:
        return 0.0, 0.0, 0.0
    # The margins keep every value strictly inside (0, 1), where the likelihood is finite.
    upper_bound = 1.002 * (scores.max() + MIN_SCORE)
    shape1, shape2, _, _ = stats.beta.fit(
        (scores + MIN_SCORE) / upper_bound + MIN_SCORE, floc=0, fscale=1
    )
    return max(shape1, MIN_SCORE), max(shape2, MIN_SCORE), upper_bound / _SUPPORT_FACTOR


def compute_p_values(scores: pd.DataFrame, nulls: pd.DataFrame) -> pd.DataFrame:
    """Return P(null >= score) as samples x types, averaged over the tables of `nulls`."""
    from scipy.special import betainc

    tails: dict[str, list[np.ndarray]] = {}
    columns = ["cell_type", "shape1", "shape2", "max"]
    for name, shape1, shape2, maximum in nulls[columns].itertuples(index=False):
        if name in scores:
            score = scores[name].to_numpy()
            if shape1 and shape2 and maximum:
                tail = betainc(
                    shape2, shape1, 1 - np.clip(score / (_SUPPORT_FACTOR * maximum), 0, 1)
                )
            else:
                tail = np.heaviside(MIN_SCORE - score, 1.0)
            tails.setdefault(name, []).append(tail)
    means = {name: np.mean(table_tails, axis=0) for name, table_tails in tails.items()}
    return pd.DataFrame(means, index=scores.index).reindex(columns=scores.columns)
