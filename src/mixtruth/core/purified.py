"""Expression of purified cells, the input of simulation and training."""

from dataclasses import dataclass

import pandas as pd

from mixtruth.core.cell_statistics import CellStatistics
from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.expression import Expression


@dataclass(frozen=True, eq=False)
class Profiles:
    name: str
    """The study or atlas of origin, which datasets and references record as their source."""
    expression: Expression
    samples: pd.DataFrame
    """Indexed like `expression.samples`; `cell_type`, then any other columns, such as `donor`."""
    tree: CellTypeTree = DEFAULT_TREE
    cell_statistics: CellStatistics | None = None
    """Only while training directly from single cells; stored sets keep just the sums."""
    label_map: pd.DataFrame | None = None
    """How each original label was placed on `tree`; stored sets keep just the result."""
