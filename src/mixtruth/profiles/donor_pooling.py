"""Pooling per-donor sums of single cells into profiles that are deep enough for training."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MILLION
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.pooling import get_total_counts

MIN_CELLS_PER_TYPE = 10
MIN_CELLS_PER_POOL = 30


def pool_shallow_donors(
    profiles: Profiles, rng: np.random.Generator
) -> tuple[Profiles, list[Note]]:
    """Sum the donors that have few cells of a type. Bulk `profiles` are returned unchanged.

    A type with only one pool is split binomially into two, so that sampling noise shows as
    variance between replicates and is not mistaken for markers.
    """
    samples = profiles.samples.sort_index()
    total_counts = get_total_counts(samples)
    if "n_cells" not in samples or total_counts.isna().all():
        return profiles, []
    counts = profiles.expression.to_frame().sort_index()[samples.index]
    counts *= total_counts / counts.sum()

    pools: dict[tuple[str, str], np.ndarray] = {}
    rare_types = []
    for cell_type, cell_counts in samples["n_cells"].astype(float).groupby(samples["cell_type"]):
        if cell_counts.sum() < MIN_CELLS_PER_TYPE:
            rare_types.append(cell_type)
            continue
        sums = [counts[donors].sum(axis=1).to_numpy() for donors in _group_donors(cell_counts)]
        if len(sums) == 1:
            total = np.rint(sums[0]).astype(np.int64)
            half = rng.binomial(total, 0.5)
            sums = [half, total - half]
        pools |= {(cell_type, f"{cell_type}/{number}"): x for number, x in enumerate(sums, 1)}
    if not pools:
        raise InputError(
            f"No cell type of {profiles.name!r} has the minimum of {MIN_CELLS_PER_TYPE} cells. "
            "Check that the label column holds cell types.",
            code="too_few_cells",
        )

    types, names = zip(*pools, strict=True)
    matrix = np.column_stack(list(pools.values())).astype(float)
    matrix *= MILLION / np.maximum(matrix.sum(axis=0), 1)
    expression = replace(
        profiles.expression, matrix=matrix, genes=counts.index, samples=pd.Index(names)
    )
    table = pd.DataFrame({"cell_type": types, "assay": "single_cell"}, expression.samples)
    message = (
        f"Omitted {format_examples(rare_types, 10)} of {profiles.name}: fewer than "
        f"{MIN_CELLS_PER_TYPE} cells."
    )
    notes = [Note("rare_types_omitted", "warning", message)] if rare_types else []
    return replace(profiles, expression=expression, samples=table), notes


def _group_donors(cell_counts: pd.Series) -> list[list[str]]:
    """Partition the donors, largest first, into groups of at least `MIN_CELLS_PER_POOL` cells."""
    groups: list[list[str]] = [[]]
    for donor in cell_counts.sort_values(ascending=False, kind="stable").index:
        if cell_counts[groups[-1]].sum() >= MIN_CELLS_PER_POOL:
            groups.append([])
        groups[-1].append(donor)
    if len(groups) > 1 and cell_counts[groups[-1]].sum() < MIN_CELLS_PER_POOL:
        remainder = groups.pop()
        groups[-1] += remainder
    return groups
