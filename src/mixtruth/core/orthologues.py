"""Renaming genes to their one-to-one orthologues in another species."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.notes import Note
from mixtruth.core.species import Species


def get_orthologues(symbols: Iterable[str], source: Species, target: Species) -> pd.Index:
    """Return the symbol in `target` of each of `symbols` of `source`; NaN if there is none.

    The tables pair each rodent with human, so rat and mouse are linked through the human gene.
    """
    names = pd.Index(symbols, dtype=object).str.upper()
    if source != "human":
        pairs = _read_pairs(source)
        names = names.map(
            dict(zip(pairs["symbol"].str.upper(), pairs["human_symbol"], strict=True))
        )
    if target != "human":
        pairs = _read_pairs(target)
        keys = pairs["human_symbol"].str.upper() if source == "human" else pairs["human_symbol"]
        names = names.map(dict(zip(keys, pairs["symbol"], strict=True)))
    return names.astype(object)


def map_to_orthologues(expression: Expression, target: Species) -> Expression:
    """Return `expression` under the symbols of `target`, without the genes that have none."""
    source = expression.species
    if source == target:
        return expression
    names = get_orthologues(expression.genes, source, target) if source else pd.Index([])
    rows = np.flatnonzero(names.notna() & ~names.duplicated())
    if not len(rows):
        raise InputError(
            f"No gene of the input ({format_examples(expression.genes)}; species: "
            f"{source or 'unknown'}) has a {target} orthologue. Check --species, and give rat "
            "genes as symbols.",
            code="no_orthologues",
        )
    message = (
        f"Mapped {len(rows):,} of {len(names):,} {source} genes to their one-to-one {target} "
        "orthologues, and dropped the others. An orthologue need not mark the same cell type, so "
        f"the results are less accurate than for {target} samples, and intervals are too narrow."
    )
    mapped = replace(expression.take_genes(rows), genes=names[rows], species=target)
    return mapped.add_notes(Note("orthologues", "warning", message))


@cache
def _read_pairs(species: Species) -> pd.DataFrame:
    return pd.read_parquet(DATA_DIRECTORY / "genes" / f"{species}_orthologues.parquet")
