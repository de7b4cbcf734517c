"""The cell types that benchmarks and studies select from."""

from collections.abc import Iterable

from mixtruth.core.cell_types import COARSE, FINE
from mixtruth.warehouse.datasets import Dataset

CHALLENGE_TYPES = (*COARSE, *FINE)


def list_measured_types(datasets: Iterable[Dataset]) -> set[str]:
    """Return the cell types in the truth of any of `datasets`."""
    return {name for dataset in datasets if dataset.truth for name in dataset.truth.fractions}
