"""Pseudo-bulk: each donor's cells, mixed in their observed proportions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixtruth.admixtures.components import Components
from mixtruth.admixtures.designs import Design
from mixtruth.core import cell_types
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.io.tables.reader import find_column
from mixtruth.profiles.labels import DONOR_COLUMNS
from mixtruth.profiles.pooling import ProfilePool, get_total_counts

NEIGHBOUR_COUNT = 10
VARIABLE_GENE_COUNT = 500
PRINCIPAL_COMPONENT_COUNT = 10
MIN_TOTAL_COUNTS = 10_000
"""A shallower profile, of a few cells, is too noisy for outlier detection."""

_PROFILE_COLUMNS = {"sample", "cell_type", "donor", "n_cells", "total_umis", "total_reads"}


def design_pseudobulk(
    samples: pd.DataFrame, types: Sequence[str], tree: CellTypeTree
) -> tuple[Design, Components]:
    """Design one mixture per donor. Shares are of cells if `n_cells` exists, else of counts."""
    members = _build_member_table(samples, types, tree)
    if members.empty:
        raise InputError(
            f"No remaining donor has cells of {format_examples(types, 20)}. Select other types, "
            "or pass --keep-odd-donors.",
            code="no_donors",
        )
    sizes = members.pivot_table("size", "donor", "cell_type", "sum", fill_value=0, sort=False)
    sizes = sizes.reindex(columns=list(types), fill_value=0)
    fractions = sizes.div(sizes.sum(axis=1), axis=0).rename_axis(index="sample", columns=None)

    components = members.groupby("ingredient").first()
    mixtures = fractions.index.get_indexer(components["donor"])
    shares = fractions.to_numpy()[mixtures, fractions.columns.get_indexer(components["cell_type"])]
    amounts = pd.DataFrame(
        {"mixture": mixtures, "ingredient": components.index, "fraction": shares}
    )

    sample_annotations = samples.loc[members["row"]].drop(
        columns=list(_PROFILE_COLUMNS), errors="ignore"
    )
    by_donor = sample_annotations.groupby(members["donor"].to_numpy())
    annotations = by_donor.first().loc[fractions.index, by_donor.nunique().eq(1).all()]
    # Where the "donors" are specimens, those of one person are resampled together.
    if subject_column := find_column(annotations, *DONOR_COLUMNS):
        annotations["subject"] = annotations[subject_column]
    if has_cell_counts(samples):
        annotations["n_cells"] = sizes.sum(axis=1).astype(int)
    columns = ["ingredient", "cell_type", "row", "share"]
    return Design(fractions, annotations), Components.from_tables(members[columns], amounts)


def has_cell_counts(samples: pd.DataFrame) -> bool:
    return "n_cells" in samples and bool(samples["n_cells"].notna().all())


def get_donor_names(samples: pd.DataFrame) -> pd.Series:
    """Return each sample's donor, prefixed by its set if there are several: ids can collide."""
    if (
        "donor" not in samples
        or samples["donor"].isna().any()
        or get_total_counts(samples).isna().any()
    ):
        raise InputError(
            "Pseudo-bulk requires single cells, or their summed counts with a donor for each. Add "
            "them with `profiles add NAME cells.h5ad`, or a table of sums with --unit umi.",
            code="single_cells_required",
        )
    donors = samples["donor"].astype(str)
    return (
        donors if samples["profile_set"].nunique() == 1 else samples["profile_set"] + "/" + donors
    )


def find_outlier_donors(pool: ProfilePool) -> list[str]:
    """Return the donors with a coarse profile whose nearest neighbours are of another type.

    Neighbours are computed on the leading principal components of the most variable genes'
    log CPM. CD4 and CD8 T cells count as one type, and cancer is not checked.
    """
    merged_types = {name: "t" if name in ("cd4_t", "cd8_t") else name for name in cell_types.COARSE}
    members = _build_member_table(pool.samples, cell_types.COARSE, pool.tree)
    members = members[members.groupby("ingredient")["counts"].transform("sum") >= MIN_TOTAL_COUNTS]
    profiles = members.groupby("ingredient").first()
    labels, _ = pd.factorize(profiles["cell_type"].map(merged_types))
    if len(set(labels)) < 2:
        return []
    amounts = pd.DataFrame({"mixture": 0, "ingredient": profiles.index, "fraction": 1.0})
    values = Components.from_tables(members, amounts).build_basis(pool).matrix[:, :].T
    points = _compute_embedding(np.log1p(values * (1e4 / values.sum(axis=1, keepdims=True))))

    outliers = []
    for index, point in enumerate(points):
        # A type with few profiles could never be the majority of ten neighbours.
        k = min(NEIGHBOUR_COUNT, (labels == labels[index]).sum() - 1)
        nearest = np.argsort(((points - point) ** 2).sum(axis=1), kind="stable")[1 : k + 1]
        votes = np.bincount(labels[nearest], minlength=labels.max() + 1)
        if votes[labels[index]] < votes.max():
            outliers.append(profiles["donor"].iloc[index])
    return sorted(set(outliers))


def _compute_embedding(logs: np.ndarray) -> np.ndarray:
    variable_logs = logs[:, np.argsort(-logs.var(axis=0), kind="stable")[:VARIABLE_GENE_COUNT]]
    left_vectors, singular_values, _ = np.linalg.svd(
        variable_logs - variable_logs.mean(axis=0), full_matrices=False
    )
    points = (left_vectors * singular_values)[:, :PRINCIPAL_COMPONENT_COUNT]
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _build_member_table(
    samples: pd.DataFrame, types: Sequence[str], tree: CellTypeTree
) -> pd.DataFrame:
    """Group the samples by donor and by one of `types`, each weighted by its total counts."""
    type_by_label = {
        label: next((name for name in types if tree.is_within(label, name)), None)
        for label in samples["cell_type"].unique()
    }
    counts = get_total_counts(samples)
    members = pd.DataFrame(
        {
            "donor": get_donor_names(samples),
            "cell_type": samples["cell_type"].map(type_by_label),
            "row": samples.index,
            "counts": counts,
            "size": samples["n_cells"].astype(float) if has_cell_counts(samples) else counts,
        }
    ).dropna(subset="cell_type")
    groups = members.groupby(["donor", "cell_type"])
    share = members["counts"] / groups["counts"].transform("sum")
    return members.assign(ingredient=groups.ngroup(), share=share)
