"""Reading labelled profiles: a matrix with its sample table, or single cells."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.io.expression.containers.base import Container
from mixtruth.io.expression.containers.opening import open_container
from mixtruth.io.expression.matrices import load_matrix
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.expression.reader import apply_stored_metadata, read_expression
from mixtruth.io.tables.samples import read_samples
from mixtruth.profiles.labels import (
    DONOR_COLUMNS,
    NORMAL_TISSUE,
    LabelMap,
    label_rows,
    select_column,
)
from mixtruth.profiles.placement import place_labels


def read_purified(
    name: str,
    source: Any,
    samples: Any = None,
    input_options: InputOptions | None = None,
    *,
    cell_type_column: str | None = None,
    donor_column: str | None = None,
    labels: LabelMap | None = None,
) -> Profiles:
    """Read the profile set `name`. Single cells are summed by donor and cell type.

    A sample whose label is empty, ambiguous or absent from `labels` has no `cell_type`.
    """
    from mixtruth.profiles.single_cells import add_total_counts, aggregate_cells

    source, options = apply_stored_metadata(source, input_options or InputOptions(), None)
    with open_container(source, options.layer) as container:
        values, table = _load_annotated_values(container or source, samples, options, labels)
        if isinstance(values, Container):
            profiles = aggregate_cells(
                name,
                replace(values, observations=table),
                options,
                cell_type_column=cell_type_column,
                donor_column=donor_column,
                labels=labels,
            )
        else:
            labelling = label_rows(table, cell_type_column, labels)
            table = _label_samples(table, labelling.types, donor_column)
            expression = _read_values(values, options)
            profiles = Profiles(
                name, expression, table, labelling.tree, label_map=labelling.label_map
            )
            if profiles.expression.unit == "umi":
                profiles = add_total_counts(profiles)
    return replace(profiles, expression=profiles.expression.add_notes(*_describe_labels(profiles)))


def _load_annotated_values(
    source: Any, samples: Any, options: InputOptions, labels: LabelMap | None
) -> tuple[Container | RawMatrix | Expression, pd.DataFrame]:
    """Return the values, as a `Container` if they are single cells, and their annotations."""
    from mixtruth.profiles.cell_counts import looks_like_cells

    if isinstance(source, Container) and _has_cells(source, samples is not None, options):
        return source, _read_annotations(source.observations, samples, labels)
    if isinstance(source, Expression) or options.probes is not None:
        expression = read_expression(source, options)
        return expression, _read_annotations(
            pd.DataFrame(index=expression.samples), samples, labels
        )
    raw = load_matrix(source, options, allow_duplicate_samples=samples is None)
    has_annotations = isinstance(source, Container) and samples is None
    observations = source.observations if has_annotations else pd.DataFrame()
    if not observations.index.equals(raw.columns):
        observations = pd.DataFrame(index=raw.columns)
    table = _read_annotations(observations, samples, labels)
    raw = replace(raw, columns=table.index.rename(None))
    may_have_cells = "n_cells" not in table and options.platform != "array"
    if may_have_cells and looks_like_cells(raw.values[:, :].T):
        return Container.from_matrix(raw, options.layer), table
    return raw, table


def _has_cells(container: Container, has_sample_table: bool, options: InputOptions) -> bool:
    """An annotated AnnData holds cells, unless a sample table describes bulk samples in it."""
    from mixtruth.profiles.cell_counts import looks_like_cells

    if container.has_cells is not None:
        return container.has_cells
    if not has_sample_table:
        return not container.observations.columns.empty
    layer = options.layer or container.default_layer
    return layer is not None and looks_like_cells(container.get_layer(layer).matrix)


def _read_annotations(
    observations: pd.DataFrame, samples: Any, labels: LabelMap | None
) -> pd.DataFrame:
    """Join `samples` to `observations`. If neither has annotations, the names are the labels."""
    names = observations.index
    if samples is not None:
        table = read_samples(samples, names)
        inherited = observations.columns.difference(table.columns, sort=False)
        return table.assign(**{column: observations[column].to_numpy() for column in inherited})
    if not observations.columns.empty:
        return observations
    # CIBERSORTx repeats each type's name, to which R and pandas then append .1, .2 and so on.
    stems = names.str.replace(r"\.\d+$", "", regex=True)
    types = names.where(~stems.isin(names), stems)
    has_unique_names = labels is None and types.is_unique
    if has_unique_names and (unknown := _list_unknown_names(types)):
        raise InputError(
            f"The columns {format_examples(unknown)} do not name cell types. Pass --samples, a "
            "table with the columns sample and cell_type.",
            code="missing_sample_table",
        )
    if names.has_duplicates:
        numbers = types.to_series().groupby(level=0).cumcount() + 1
        names = pd.Index([f"{name} #{number}" for name, number in numbers.items()], dtype=object)
    return pd.DataFrame({"cell_type": types}, index=names)


def _list_unknown_names(names: pd.Index) -> list[str]:
    """Return the `names` that are neither on the tree nor in the Cell Ontology."""
    return [name for name, x in place_labels(names).items() if x.evidence in ("words", "none")]


def _read_values(source: Any, options: InputOptions) -> Expression:
    if options.unit == "umi" and options.scale not in (None, "linear"):
        raise InputError(
            f"unit='umi' requires linear counts, but scale={options.scale!r}. For log-transformed "
            "UMIs, pass --unit tpm.",
            code="umi_scale_conflict",
        )
    if options.unit == "umi":
        from mixtruth.profiles.single_cells import read_summed_counts

        return read_summed_counts(source, options)
    return read_expression(source, options)


def _label_samples(table: pd.DataFrame, types: pd.Series, donor_column: str | None) -> pd.DataFrame:
    """Return `table` with the columns `cell_type` and, if there are donors, `donor`."""
    if types.isna().all():
        raise InputError(
            "No sample has a cell type. Fill the cell_type column of --samples.",
            code="no_labelled_samples",
        )
    donor_column = select_column(table, donor_column, DONOR_COLUMNS)
    donors = {"donor": table[donor_column]} if donor_column else {}
    return table.assign(cell_type=types, **donors).drop(columns="subject", errors="ignore")


def _describe_labels(profiles: Profiles) -> list[Note]:
    notes, types = [], profiles.samples["cell_type"]
    if len(unlabelled := types.index[types.isna()]):
        message = (
            f"Samples without a definite cell type are never used: {len(unlabelled):,} of "
            f"{len(types):,} ({format_examples(unlabelled)})."
        )
        notes.append(Note("unlabelled_samples", "warning", message))
    known_types = [*profiles.tree, NORMAL_TISSUE]
    if custom_types := sorted(set(types.dropna()).difference(known_types)):
        message = (
            f"Kept {format_examples(custom_types, 10)} as custom types; they are not on the "
            "cell-type tree. To map them to it, pass --labels."
        )
        notes.append(Note("custom_cell_types", "info", message))
    return notes
