"""Profiles from labelled single cells: counts summed per donor and cell type."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mixtruth.core.conversion import MILLION
from mixtruth.core.errors import InputError
from mixtruth.core.expression import Expression, Unit
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.io.expression.containers.base import IDENTITY_COLUMN
from mixtruth.io.expression.containers.opening import open_container
from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.expression.orientation import select_gene_labels
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.expression.statistics import compute_length_trend
from mixtruth.profiles.cell_counts import select_counts
from mixtruth.profiles.cell_sums import CellAccumulator
from mixtruth.profiles.labels import (
    CELL_TYPE_COLUMNS,
    DONOR_COLUMNS,
    LabelMap,
    label_rows,
    select_column,
)

MAX_PROFILE_COUNT = 20_000
MIN_GENES_FOR_LENGTH_TREND = 1000
MAX_UMI_LENGTH_TREND = 0.5


def aggregate_cells(
    name: str,
    source: Any,
    input_options: InputOptions | None = None,
    *,
    cell_type_column: str | None = None,
    donor_column: str | None = None,
    labels: LabelMap | None = None,
) -> Profiles:
    """Sum the cells of a container, such as an AnnData or an .h5ad file, in chunks.

    The samples have `cell_type`, `donor`, `n_cells`, their total count, and every annotation that
    is constant within a donor. The units `counts` and `cpm` declare reads, which are later
    corrected for gene length. Without a unit, counts are UMIs unless they have a length trend.
    """
    options = input_options or InputOptions()
    if options.platform == "array":
        raise InputError(
            "The source is read as single cells, which require RNA-seq counts, but "
            "platform='array'. For bulk profiles, pass --samples.",
            code="single_cell_option_conflict",
        )
    with open_container(source, options.layer) as container:
        assert container is not None
        cells, counts = container.observations, select_counts(container, options)
        if IDENTITY_COLUMN in cells and not select_column(
            cells, cell_type_column, CELL_TYPE_COLUMNS
        ):
            cell_type_column = IDENTITY_COLUMN
        donor_column = select_column(cells, donor_column, DONOR_COLUMNS)
        labelling = label_rows(cells, cell_type_column, labels)
        keys = pd.DataFrame(
            {
                "donor": cells[donor_column].astype(object) if donor_column else "all",
                "cell_type": labelling.types,
            }
        ).reset_index(drop=True)
        labelled = keys.dropna().astype(str)
        groups = labelled.groupby(["donor", "cell_type"])
        if not 0 < groups.ngroups <= MAX_PROFILE_COUNT:
            raise InputError(
                f"The cells form {groups.ngroups:,} pairs of donor and cell type; expected 1 to "
                f"{MAX_PROFILE_COUNT:,}. Check --donor-column and --cell-type-column.",
                code="invalid_profile_count",
            )
        membership = sparse.csc_array(
            (np.ones(len(labelled)), (groups.ngroup(), labelled.index)),
            (groups.ngroups, len(cells)),
        )
        accumulator = None
        if options.collects_cell_statistics:
            accumulator = CellAccumulator(membership, counts.matrix.shape[1])
        sums = counts.sum_groups(membership, accumulator)

    samples = groups.size().rename("n_cells").reset_index()
    samples = samples.join(_get_donor_annotations(cells, keys["donor"], samples), on="donor")
    samples.index = pd.Index(samples["donor"] + "/" + samples["cell_type"], name="sample")
    has_counts = sums.sum(axis=1) > 0
    gene_labels = container.get_layer(counts.layer).gene_labels
    raw = RawMatrix(
        container.source_name, sums[has_counts].T, gene_labels, samples.index[has_counts]
    )
    unit: Unit = "counts" if options.unit in ("counts", "cpm") else "umi"
    raw = select_gene_labels(raw)
    expression = read_summed_counts(raw, replace(options, unit=unit))
    if options.unit is None:
        _require_no_length_trend(expression)
    notes = [*container.notes, *counts.describe_transform()]
    notes += _describe_aggregation(samples, counts.layer, donor_column, len(cells))
    expression = replace(expression, notes=(*notes, *expression.notes))
    statistics = None
    if accumulator is not None:
        names = get_gene_annotation(expression.species).standardise_names(raw.row_ids)
        statistics = accumulator.build_statistics(pd.Index(names), samples.index)
    profiles = Profiles(
        name, expression, samples[has_counts], labelling.tree, statistics, labelling.label_map
    )
    return add_total_counts(profiles)


def read_summed_counts(source: Any, options: InputOptions) -> Expression:
    """Read counts by gene symbol, without the Y chromosome's copies of pseudoautosomal genes."""
    frame = read_matrix(source)
    is_y_copy = frame.index.astype(str).str.upper().str.endswith("PAR_Y")
    options = replace(options, platform="rnaseq", scale="linear", probes=None, layer=None)
    return read_expression(frame[~is_y_copy], options)


def add_total_counts(profiles: Profiles) -> Profiles:
    """Record each sum's depth. A UMI counts a transcript, so UMIs per million become TPM."""
    counts = profiles.expression.to_frame()
    totals = counts.sum().to_numpy()
    if profiles.expression.unit != "umi":
        return replace(profiles, samples=profiles.samples.assign(total_reads=totals))
    message = "Scaled UMIs to a million, with no correction for gene length."
    expression = replace(
        profiles.expression.add_notes(Note("umis_scaled", "info", message)),
        matrix=counts.to_numpy() * (MILLION / np.where(totals > 0, totals, 1)),
        unit="tpm",
    )
    samples = profiles.samples.assign(total_umis=totals)
    return replace(profiles, expression=expression, samples=samples)


def _describe_aggregation(
    samples: pd.DataFrame, layer: str, donor_column: str | None, cell_count: int
) -> list[Note]:
    donor_count, summed_count = samples["donor"].nunique(), samples["n_cells"].sum()
    donors = f"{donor_count:,} donors ({donor_column})" if donor_count > 1 else "one donor"
    message = f"Summed {layer} over {summed_count:,} cells of {donors}."
    notes = [Note("cells_summed", "info", message)]
    if donor_column is None:
        message = "No column names the donors. If there are several, pass --donor-column."
        notes.append(Note("missing_donor_column", "warning", message))
    if summed_count < cell_count:
        message = f"Omitted {cell_count - summed_count:,} cells without a cell type or donor."
        notes.append(Note("unlabelled_cells", "warning", message))
    return notes


def _require_no_length_trend(sums: Expression) -> None:
    annotation = get_gene_annotation(sums.species)
    lengths = np.where(annotation.is_coding(sums.genes), annotation.get_lengths(sums.genes), np.nan)
    trend = compute_length_trend(sums.matrix[:, :].sum(axis=1), lengths)
    if np.isfinite(lengths).sum() >= MIN_GENES_FOR_LENGTH_TREND and trend > MAX_UMI_LENGTH_TREND:
        raise InputError(
            "Long genes have higher counts in these cells, as with full-length reads or nuclei. "
            "Pass --unit counts to divide by gene length, or --unit umi to keep the counts.",
            code="ambiguous_unit",
        )


def _get_donor_annotations(
    cells: pd.DataFrame, donors: pd.Series, samples: pd.DataFrame
) -> pd.DataFrame:
    """Return the columns of `cells` that are constant within every donor, indexed by donor."""
    annotations = cells.drop(columns=[*samples.columns, "sample", "flag"], errors="ignore")
    by_donor = annotations.reset_index(drop=True).groupby(donors.map(str, na_action="ignore"))
    is_constant = by_donor.nunique().le(1).all()
    return by_donor.first().loc[:, is_constant].astype(object)
