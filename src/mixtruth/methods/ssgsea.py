"""ssGSEA: the enrichment of any gene sets in each sample.

Reference table: `markers` (cell_type, gene), in which `cell_type` names the set.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.methods.base import Fit, Method, NoOptions
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.numerics.ssgsea import compute_ssgsea
from mixtruth.references.reference import Reference
from mixtruth.references.user_files import read_marker_tables

MIN_GENE_COUNT = 2000
"""Enrichment is relative to the other genes, so a panel of immune genes is an invalid input."""


def fit(expression: Expression, reference: Reference, options: NoOptions) -> Fit:
    scores, coverage = score_gene_sets("ssGSEA", expression, reference.tables["markers"])
    return Fit(scores, "score", coverage=coverage)


def score_gene_sets(
    title: str,
    expression: Expression,
    markers: pd.DataFrame,
    universe: Collection[str] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return samples x sets scores and the coverage, ranking `universe` or else all genes."""
    universe = expression.genes.unique() if universe is None else universe
    # ESTIMATE sorts genes by name, which determines how it breaks ties.
    rows = locate_genes(expression, np.sort(np.asarray(universe, dtype=str)))
    rows = rows[rows >= 0]
    min_count = 2 if expression.as_is else min(MIN_GENE_COUNT, len(universe) // 2)
    require_genes(title, expression, universe, len(rows), min_count)
    marker_indices = pd.Index(rows).get_indexer(locate_genes(expression, markers["gene"]))
    is_matched = marker_indices >= 0
    require_genes(title, expression, markers["gene"], is_matched.sum(), 1)

    coverage = count_coverage(markers["cell_type"], is_matched)
    score_block = partial(
        compute_ssgsea,
        sets=[marker_indices[is_matched & (markers["cell_type"] == x)] for x in coverage.index],
        rows=rows,
        ties_in_row_order=expression.as_is,
        floor_ranks=False,
    )
    scores = pd.DataFrame(expression.map_samples(score_block), columns=coverage.index)
    return scores, coverage


METHOD = Method(
    name="ssgsea",
    title="ssGSEA",
    citation="Barbie et al., Nature 2009, doi:10.1038/nature08460",
    fit=fit,
    options=NoOptions,
    needs="ranks",
    runs_by_default=False,
    default_reference=None,
    licence_advice="Pass a GMT file of gene sets, as in --method ssgsea:sets.gmt",
    read_reference=read_marker_tables,
)
