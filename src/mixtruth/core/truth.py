"""Known cell fractions."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.notes import Note

TruthKind = Literal["cells", "mrna", "relative"]
"""Shares of a sample's cells, shares of its mRNA, or values that only compare samples."""


@dataclass(frozen=True, eq=False)
class Truth:
    fractions: pd.DataFrame
    """Samples x cell types, NaN where not measured. A type and its subsets may both appear."""
    kind: TruthKind = "cells"
    notes: tuple[Note, ...] = ()
    tree: CellTypeTree = DEFAULT_TREE
