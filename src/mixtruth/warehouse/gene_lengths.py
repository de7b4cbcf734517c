"""The gene lengths with which the view `normalised_profile_expression` converts reads to TPM."""

import numpy as np
import pandas as pd

from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression, Unit
from mixtruth.core.species import Species


def build_length_rows(genes: pd.Index, unit: Unit, species: Species | None) -> pd.DataFrame:
    """Return `gene_index` and `length`, or no rows for a `unit` that needs no length correction.

    Converting equal counts yields the reciprocal lengths, so SQL and methods cannot disagree.
    """
    if unit not in ("counts", "cpm"):
        return pd.DataFrame()
    counts = Expression.from_frame(
        pd.DataFrame({"ones": 1.0}, genes), "rnaseq", unit, species=species
    )
    tpm = np.hstack(list(convert_expression(counts, "linear").iterate_blocks()))[:, 0]
    return pd.DataFrame({"gene_index": range(len(genes)), "length": tpm.mean() / tpm})
