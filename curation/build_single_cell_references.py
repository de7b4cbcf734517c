"""Train the `builtin` references of BayesPrism and MuSiC from the shipped purified profiles.

    python curation/build_single_cell_references.py

It needs no public data. Run it after build_reference.py has changed the profiles.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

import mixtruth
from mixtruth.core.purified import Profiles
from mixtruth.methods.registry import get_method
from mixtruth.profiles.builtin import BUILTIN_DIRECTORY, load_builtin_profiles
from mixtruth.references.lookup import load_reference

METHODS = ("bayesprism", "music")
GENES_PER_TYPE = 150
"""Both methods take time in proportion to their genes, and most genes distinguish no type."""
TPM_OFFSET = 10


def select_genes(means: pd.DataFrame) -> pd.Index:
    """Return each type's genes with the highest ratio to their mean over the other types."""
    others = means.rsub(means.sum(axis=1), axis=0) / (means.shape[1] - 1)
    ratios = means / (others + TPM_OFFSET)
    return means.index[(ratios.rank(ascending=False) <= GENES_PER_TYPE).any(axis=1)]


def write_references(profiles: Profiles, out: Path) -> None:
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean().T
    genes = select_genes(means)
    credits = load_reference(get_method("epic"), "builtin").credits
    for reference in mixtruth.train_references(
        profiles.name, [profiles], methods=METHODS
    ).references:
        tables = {
            name: table[table.index.isin(genes)].astype("float32")
            if table.index.name == "gene"
            else table
            for name, table in reference.tables.items()
        }
        trained = mixtruth.Trained(
            profiles.name, (replace(reference, tables=tables, credits=credits),)
        )
        trained.save(out / f"{reference.method}.mixref")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=BUILTIN_DIRECTORY)
    arguments = parser.parse_args(argv)
    write_references(load_builtin_profiles(), arguments.out)


if __name__ == "__main__":
    main()
