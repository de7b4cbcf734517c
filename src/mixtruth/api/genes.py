"""`mixtruth.get_gene_lengths`."""

from collections.abc import Iterable
from typing import get_args

import pandas as pd

from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.names import parse_choice
from mixtruth.core.species import Species


def get_gene_lengths(symbols: Iterable[str], species: Species = "human") -> pd.Series:
    """Return the gene lengths with which read counts are converted to TPM.

    Parameters
    ----------
    symbols
        Current gene symbols.
    species
        `human`, `mouse` or `rat`.

    Returns
    -------
    pandas.Series
        The union exon length in bases by symbol; NaN for an unknown symbol.
    """
    species = parse_choice("species", species, get_args(Species))
    genes = pd.Index([symbols] if isinstance(symbols, str) else list(symbols), name="gene")
    return pd.Series(get_gene_annotation(species).get_lengths(genes), genes, name="length")
