"""`mixtruth.score`."""

from collections.abc import Sequence
from typing import Any, Literal

from mixtruth.core.estimates import Kind
from mixtruth.core.truth import TruthKind
from mixtruth.scoring.ranking import Ranking
from mixtruth.workflows.score import score_predictions


def score(
    predictions: Any,
    truth: Any,
    *,
    samples: Any = None,
    kind: Kind | None = None,
    truth_kind: TruthKind | None = None,
    level: Literal["coarse", "fine"] | None = None,
    types: Sequence[str] | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
) -> Ranking:
    """Rank existing predictions against truth. Nothing is stored.

    Parameters
    ----------
    predictions
        A path, a DataFrame or an `Estimate`; a list of them; or a mapping from entrant names.
    truth
        Measured fractions, long or wide: a path or a DataFrame. Samples are matched by name.
    samples
        A sample table whose `subject` column groups samples in the bootstrap.
    kind
        `fraction` or `score`; only fractions get an RMSE. If None, predictions that are valid
        fractions are read as fractions.
    truth_kind
        Whether `truth` holds shares of `cells` (the default), of `mrna`, or `relative` values.
    level
        Rank on the Challenge's `coarse` or `fine` types, by its rules.
    types
        Rank on these cell types. Mutually exclusive with `level`.
    bootstraps
        The number of resamples behind intervals and ties.
    seed
        The seed of the resampling.

    Returns
    -------
    Ranking
        `leaderboard`, `scores`, `best_by_type`, `draws` and `notes`.
    """
    return score_predictions(
        predictions,
        truth,
        samples=samples,
        kind=kind,
        truth_kind=truth_kind,
        level=level,
        types=types,
        bootstraps=bootstraps,
        seed=seed,
    )
