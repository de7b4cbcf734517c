"""A reference: the named tables that one algorithm requires. Its module documents the names.

Gene symbols are in an index or column named `gene`. Output names are the columns of a table that
is indexed by gene, or are in an index or column named `cell_type`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.digests import compute_digest, hash_rows
from mixtruth.core.species import Species
from mixtruth.core.translation import Translation

type Tables = dict[str, pd.DataFrame]
type ReferenceSource = Path | pd.DataFrame

MAX_TYPE_COUNT = 150
LOG_SCALE_THRESHOLD = 50
"""Linear expression reaches hundreds or thousands, so a table with a lower maximum is logged."""


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    """`published`, `builtin`, the name that it was trained under, or its file name."""
    method: str
    tables: Mapping[str, pd.DataFrame]
    translation: Translation | None = None
    """None if the output names identify their cell types."""
    sources: tuple[str, ...] = ()
    """The names of the profile sets that it was trained on."""
    credits: str = ""
    species: Species | None = None
    """None if its gene ids do not determine the species."""
    tree: CellTypeTree = DEFAULT_TREE

    @cached_property
    def genes(self) -> pd.Index:
        """The longest gene list in its tables."""
        tables = self.tables.values()
        gene_lists = [table["gene"] for table in tables if "gene" in table]
        gene_lists += [table.index for table in tables if table.index.name == "gene"]
        return pd.Index(max(gene_lists, key=len, default=[])).unique()

    @cached_property
    def digest(self) -> str:
        """A checksum of the tables, the translation and the tree, independent of the name."""
        parts: list[object] = [repr(sorted((self.translation or {}).items())).encode()]
        for name, table in sorted(self.tables.items()):
            parts += [repr((name, list(map(str, table.columns)))).encode(), hash_rows(table)]
        # Omitting the default tree keeps the digests that stored runs have for format 1 files.
        if self.tree != DEFAULT_TREE:
            parts.append(self.tree.to_records())
        return compute_digest(*parts)


def build_gene_table(genes: object) -> pd.DataFrame:
    """Return a table whose column `gene` has the unique values of the array-like `genes`."""
    return pd.DataFrame({"gene": list(dict.fromkeys(map(str, np.ravel(np.asarray(genes)))))})
