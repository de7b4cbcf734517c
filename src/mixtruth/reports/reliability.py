"""The accuracy of each method and cell type in public cohorts with measured fractions.

curation/trust_table.py computes the table.
"""

from pathlib import Path

import pandas as pd

from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Tissue

GOOD_PEARSON, FAIR_PEARSON = 0.7, 0.5
_COHORTS_BY_TISSUE = {"blood": "blood", "tumour": "tumour", "solid": "tumour", None: "all"}
_DESCRIPTIONS = {
    "blood": "Only cohorts of blood count here.",
    "tumour": "Only cohorts of tumours count here, and few of those have counts of single types.",
    "all": "The tissue is unknown, so cohorts of both blood and tumours count here.",
}


def get_cohort_accuracy(estimate: Estimate, tissue: Tissue | None = None) -> pd.DataFrame:
    """Return the mean and lowest Pearson over cohorts, and the cohort count, by estimated type.

    Only cohorts of the kind of `tissue` count, or all cohorts for None.
    """
    table = pd.read_csv(
        Path(__file__).with_name("reliability.tsv"), sep="\t", index_col="cell_type"
    )
    is_match = (table["method"] == estimate.method) & (table["reference"] == estimate.reference)
    is_match &= table["cohorts"] == _COHORTS_BY_TISSUE[tissue]
    return table[is_match & table.index.isin(estimate.values.dropna(axis=1, how="all").columns)]


def describe_cohorts(tissue: Tissue | None) -> str:
    """Return a sentence on the cohorts behind `get_cohort_accuracy` for `tissue`."""
    return _DESCRIPTIONS[_COHORTS_BY_TISSUE[tissue]]


def rate_accuracy(pearson: float, n_cohorts: float) -> str:
    if pd.isna(pearson):
        return "untested"
    rating = "good" if pearson >= GOOD_PEARSON else "fair" if pearson >= FAIR_PEARSON else "poor"
    return f"{rating}, in one cohort" if n_cohorts == 1 else rating
