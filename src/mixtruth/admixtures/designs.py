"""Designs, which hold the cell fractions of each mixture, and the two basic ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixtruth.admixtures.broken_stick import sample_broken_sticks
from mixtruth.admixtures.extremal import select_extremal
from mixtruth.core.errors import InputError

MIN_CANDIDATE_COUNT = 1000
"""The minimum number of draws from which extremal mixtures are selected."""
CANDIDATES_PER_MIXTURE = 10
MAX_EXTREMAL_COUNT = 5000
BATCHES = (1, 2)


@dataclass(frozen=True, eq=False)
class Design:
    fractions: pd.DataFrame
    """Mixtures x disjoint cell types; each row sums to 1."""
    annotations: pd.DataFrame
    """One row per mixture. `batch` and `cancer_line` select its profiles."""

    @classmethod
    def from_rows(
        cls,
        rows: np.ndarray,
        types: Sequence[str] | pd.Index,
        prefix: str = "mix",
        **annotations: object,
    ) -> Design:
        names = pd.Index([f"{prefix}{index + 1}" for index in range(len(rows))], name="sample")
        fractions = pd.DataFrame(rows, index=names, columns=list(types))
        return cls(fractions, pd.DataFrame(annotations, index=names))


def concatenate_designs(designs: Sequence[Design]) -> Design:
    return Design(
        pd.concat([design.fractions for design in designs]),
        pd.concat([design.annotations for design in designs]),
    )


def design_unconstrained(
    bounds: pd.DataFrame, count: int, rng: np.random.Generator, *, extremal: bool = False
) -> Design:
    """Draw broken sticks in steps of 0.001."""
    rows = sample_broken_sticks(bounds, _get_candidate_count(count) if extremal else count, rng)
    return Design.from_rows(rows[select_extremal(rows, count)] if extremal else rows, bounds.index)


def design_biological(
    bounds: pd.DataFrame, count: int, rng: np.random.Generator, *, extremal: bool = False
) -> Design:
    """Draw uniformly within `bounds`."""
    return Design.from_rows(
        sample_within_bounds(bounds, count, rng, extremal=extremal), bounds.index
    )


def sample_within_bounds(
    bounds: pd.DataFrame,
    count: int,
    rng: np.random.Generator,
    *,
    total: float = 1.0,
    extremal: bool = False,
) -> np.ndarray:
    """Return `count` draws of one chain, or the `count` most extreme of a longer one."""
    from mixtruth.admixtures.hit_and_run import sample_hit_and_run  # numba is slow to import

    rows = sample_hit_and_run(
        bounds, _get_candidate_count(count) if extremal else count, rng, total=total
    )
    return rows[select_extremal(rows, count)] if extremal else rows


def _get_candidate_count(count: int) -> int:
    if count > MAX_EXTREMAL_COUNT:
        raise InputError(
            f"At most {MAX_EXTREMAL_COUNT:,} extremal mixtures can be selected, not {count:,}.",
            code="too_many_extremal_mixtures",
        )
    return max(MIN_CANDIDATE_COUNT, CANDIDATES_PER_MIXTURE * count)
