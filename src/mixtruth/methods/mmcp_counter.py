"""mMCP-counter: the median log2 expression of each mouse population's markers.

Reference table: `markers` (cell_type, gene). A gene that is listed twice counts twice, as in R.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.io.rdata import read_r
from mixtruth.methods.base import Fit, Method, NoOptions
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.references.published import PublishedReference, Repository
from mixtruth.references.reference import Reference, Tables
from mixtruth.references.user_files import read_marker_tables


def fit(expression: Expression, reference: Reference, options: NoOptions) -> Fit:
    markers = reference.tables["markers"]
    rows = locate_genes(expression, markers["gene"])
    is_matched = rows >= 0
    require_genes("mMCP-counter", expression, markers["gene"], int(is_matched.sum()), 1)
    coverage = count_coverage(markers["cell_type"], is_matched)
    populations = coverage.index[coverage["found"] > 0]
    membership = populations.to_numpy()[:, None] == markers["cell_type"].to_numpy()[is_matched]
    scores = expression.take_genes(rows[is_matched]).map_samples(
        partial(_score_block, membership=membership)
    )
    native = pd.DataFrame(scores, columns=populations).reindex(columns=coverage.index)
    return Fit(native, "score", coverage=coverage)


def _score_block(block: np.ndarray, membership: np.ndarray) -> np.ndarray:
    return np.column_stack([np.median(block[is_member], axis=0) for is_member in membership])


def _convert_published_file(path: Path) -> Tables:
    [signatures] = read_r(path).values()
    columns = {"cell_type": signatures["Denomination"], "gene": signatures["Gene.Symbol"]}
    return {"markers": pd.DataFrame({name: list(map(str, x)) for name, x in columns.items()})}


_REPOSITORY = Repository("cit-bioinfo/mMCP-counter", "cec69714e0028a0b46f19b3192c48d26f8eaa177")
_PUBLISHED = PublishedReference(
    files=(
        _REPOSITORY.pin_file(
            "data/mMCPcounter_signatures_GCRm39.RData",
            "9654f5e51e0aee41e55e67c8fc6adb17187f595b2102d60ad58914f18dcd0ae1",
        ),
    ),
    convert=_convert_published_file,
    credits="Petitprez et al., Genome Medicine 2020. GPL-3.0.",
    species="mouse",
)

METHOD = Method(
    name="mmcp_counter",
    title="mMCP-counter",
    citation="Petitprez et al., Genome Medicine 2020, doi:10.1186/s13073-020-00783-w",
    fit=fit,
    options=NoOptions,
    needs="log2",
    runs_by_default=False,
    default_reference="published",
    published_references={"published": _PUBLISHED},
    read_reference=read_marker_tables,
)
