"""Detecting profile sets whose samples are in different units."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MILLION
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.purified import Profiles
from mixtruth.io.expression.statistics import compute_length_trend
from mixtruth.references.training.sources import get_assay

# Dividing by gene length changes a sample's length trend by about 2; replicates differ far less.
MAX_LENGTH_TREND_DIFFERENCE = 1.2
# With fewer reads, as in single cells, the trend depends on the depth.
MIN_READS_FOR_LENGTH_TREND = 500_000


class _SampleStatistics(NamedTuple):
    is_constant: bool
    is_logged: bool = False
    is_integer: bool = False
    total: float = 0.0
    length_trend: float = 0.0


def check_uniform_unit(profiles: Profiles) -> None:
    """Raise `InputError` if a sample of `profiles` is constant, or its samples differ in unit."""
    expression, genes = profiles.expression, profiles.expression.genes
    annotation = get_gene_annotation(expression.species)
    lengths = np.where(annotation.is_coding(genes), annotation.get_lengths(genes), np.nan)
    statistics = pd.DataFrame(
        [
            _compute_statistics(sample, lengths)
            for block in expression.iterate_blocks()
            for sample in block.T
        ],
        expression.samples,
        _SampleStatistics._fields,
    )
    if len(constant_samples := statistics.index[statistics["is_constant"]]):
        raise InputError(
            f"{profiles.name}: {format_examples(constant_samples)} have the same value for every "
            "gene. Remove those samples.",
            code="constant_samples",
        )
    if {"n_cells", "total_umis"} & set(profiles.samples):
        return  # Cells or pools of one single-cell matrix, which can resemble any unit if small.
    for units in _classify_samples(profiles, statistics):
        if units.nunique() > 1:
            examples = "; ".join(
                f"{unit}: {format_examples(group.index)}" for unit, group in units.groupby(units)
            )
            raise InputError(
                f"{profiles.name} mixes units ({examples}). Convert its samples to one unit, or "
                "add each unit's samples as a separate profile set.",
                code="mixed_units",
            )


def _compute_statistics(sample: np.ndarray, lengths: np.ndarray) -> _SampleStatistics:
    is_measured = ~np.isnan(sample)
    values = sample[is_measured]
    if not len(values) or values.min() == values.max():
        return _SampleStatistics(is_constant=True)
    is_integer = bool((values % 1 == 0).all())
    return _SampleStatistics(
        is_constant=False,
        is_logged=values.max() < 30 and not is_integer,
        is_integer=is_integer,
        total=values.sum(),
        length_trend=compute_length_trend(values, lengths[is_measured]),
    )


def _classify_samples(profiles: Profiles, statistics: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield, for each criterion, a description of the unit of each sample that it applies to."""
    if "unit" in profiles.samples:
        yield profiles.samples["unit"].dropna().astype(str).str.strip().str.lower()
    yield statistics["is_logged"].map({True: "logged", False: "linear"})
    yield statistics["is_integer"].map({True: "integer counts", False: "normalised"})
    if profiles.expression.scale != "linear" or get_assay(profiles) != "rnaseq":
        return
    deviations = (statistics["total"] / MILLION - 1).abs()
    is_per_million = deviations < 0.001
    # Two samples do not both sum to a million by chance.
    if is_per_million.sum() > 1:
        is_conclusive = is_per_million | (deviations > 0.5)
        yield is_per_million[is_conclusive].map({True: "per million", False: "not per million"})
    # Length trends differ between cell types, so only samples of one type are compared.
    is_shallow = statistics["is_integer"] & (statistics["total"] < MIN_READS_FOR_LENGTH_TREND)
    for _, trends in statistics["length_trend"][~is_shallow].groupby(profiles.samples["cell_type"]):
        differences = trends.sort_values().diff()
        if differences.max() > MAX_LENGTH_TREND_DIFFERENCE:
            is_high = trends >= trends[differences.idxmax()]
            yield is_high.map({True: "not divided by gene length", False: "divided by it"})
