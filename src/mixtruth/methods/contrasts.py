"""Rank contrasts between two gene sets, which tell what kind of sample an input is.

A contrast's score is the probability that a random gene of its upper set exceeds a random gene of
its lower set in the sample. It does not depend on the unit, the scale or other samples.
`curation/build_contrasts.py` selects the genes.
"""

from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MIN_TRANSCRIPTOME_GENES
from mixtruth.core.expression import Expression
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.methods.matching import locate_genes

Contrast = Literal["solid", "proliferation", "progenitor", "mouse"]

CONTRASTS_PATH = DATA_DIRECTORY / "builtin" / "contrasts.tsv"
MIN_GENE_COUNTS: dict[Contrast, int] = {
    "solid": 10,
    "proliferation": 10,
    "progenitor": 15,
    "mouse": 20,
}
"""The number of genes that each of the two sets needs for a score."""
# Blood scores up to 0.11 on `solid`, lymphoid organs about 0.2, and other tissues over 0.4.
MAX_BLOOD_SCORE = 0.15
MIN_SOLID_SCORE = 0.35


@cache
def read_contrasts() -> pd.DataFrame:
    """Return the columns `contrast`, `gene` and `is_upper`."""
    return pd.read_csv(CONTRASTS_PATH, sep="\t", dtype={"contrast": object, "gene": object})


def compute_scores(values: np.ndarray, is_measured: np.ndarray) -> dict[Contrast, np.ndarray]:
    """Score `values` (samples x rows of `read_contrasts`). A score with too few genes is NaN."""
    table = read_contrasts()
    names, is_upper = table["contrast"].to_numpy(), table["is_upper"].to_numpy()
    scores = {}
    for name, min_gene_count in MIN_GENE_COUNTS.items():
        is_selected = is_measured & (names == name)
        upper, lower = values[:, is_selected & is_upper], values[:, is_selected & ~is_upper]
        if min(upper.shape[1], lower.shape[1]) < min_gene_count:
            scores[name] = np.full(len(values), np.nan)
        else:
            upper, lower = upper[:, :, None], lower[:, None, :]
            counts = [np.count_nonzero(x, axis=(1, 2)) for x in (upper > lower, upper >= lower)]
            scores[name] = np.mean(counts, axis=0) / (upper.shape[1] * lower.shape[2])
    return scores


def infer_tissue(expression: Expression) -> Literal["blood", "solid"] | None:
    """Return the kind of tissue of the samples, or None if the values do not determine it.

    `solid` includes tumours. The result is None for lymphoid organs, small gene panels, and
    inputs that hold both blood and solid tissue.
    """
    rows = locate_genes(expression, read_contrasts()["gene"])
    is_measured = rows >= 0
    if not is_measured.any():
        return None
    values = np.zeros((len(expression.samples), len(rows)))
    values[:, is_measured] = np.hstack(
        list(expression.take_genes(rows[is_measured]).iterate_blocks())
    ).T
    scores = compute_scores(values, is_measured)["solid"]
    if np.isnan(scores[0]):
        # A transcriptome that lacks only the upper set was filtered to what blood expresses.
        table = read_contrasts().assign(is_measured=is_measured).query("contrast == 'solid'")
        has_leukocyte_genes = table.loc[~table["is_upper"], "is_measured"].mean() > 0.8
        return (
            "blood"
            if has_leukocyte_genes and len(expression.genes) >= MIN_TRANSCRIPTOME_GENES
            else None
        )
    # A few biopsies of a tumour cohort are nearly all lymph node, so quantiles are compared.
    low, median, high = np.quantile(scores, [0.1, 0.5, 0.9])
    if high < MAX_BLOOD_SCORE:
        return "blood"
    return "solid" if low > MAX_BLOOD_SCORE and median > MIN_SOLID_SCORE else None
