"""Add, fetch, export and remove datasets."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixtruth.core.errors import DownloadError, InputError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.progress import track_progress
from mixtruth.core.truth import TruthKind
from mixtruth.io import challenge
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.sidecars import describe_expression, read_sidecar, write_sidecar
from mixtruth.io.tables.samples import align_sample_names, read_samples_with_notes
from mixtruth.io.tables.truth import read_truth
from mixtruth.io.writers import write_table
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import (
    Dataset,
    delete_dataset,
    find_dataset_id,
    list_dataset_names,
    load_dataset,
    save_dataset,
)
from mixtruth.warehouse.frames import to_long
from mixtruth.warehouse.loading import load_expression
from mixtruth.workflows.provenance import get_origin, get_qualified_origin, parse_study_name
from mixtruth.workflows.runs.leakage import get_dataset_sources

type _FileWriters = dict[str, Callable[[Path], None]]
"""Writers by file name: the expression first, then the truth if there is one."""


def add_dataset(
    warehouse: Warehouse,
    name: str,
    expression_source: Any,
    input_options: InputOptions,
    *,
    truth_source: Any = None,
    samples_source: Any = None,
    truth_kind: TruthKind | None = None,
    sources: Sequence[str] = (),
    replace: bool = False,
) -> tuple[Note, ...]:
    """Implement `Workspace.add_dataset`."""
    expression = read_expression(expression_source, input_options, dataset=name)
    truth = None
    if truth_source is not None:
        truth = read_truth(truth_source, samples=expression.samples, kind=truth_kind, dataset=name)
    samples, notes = None, (*expression.notes, *(truth.notes if truth else ()))
    if samples_source is not None:
        samples, sample_notes = read_samples_with_notes(samples_source, expression.samples)
        notes += sample_notes
    sidecar_sources = read_sidecar(truth_source).get("sources", "").splitlines()
    public_sources = get_dataset_sources(name) or get_dataset_sources(
        parse_study_name(get_qualified_origin(expression_source)) or ""
    )
    with warehouse.write() as transaction:
        if replace and name in list_dataset_names(transaction.connection):
            old = load_dataset(transaction.connection, name)
            if truth is None and old.truth:
                fractions, note = _keep_rows(old.truth.fractions, expression.samples, name, "truth")
                truth = dataclasses.replace(old.truth, fractions=fractions)
                sources, notes = [*sources, *old.sources], (*notes, note)
            if samples is None and not old.samples.columns.empty:
                samples, note = _keep_rows(old.samples, expression.samples, name, "samples")
                notes += (note,)
        save_dataset(
            transaction,
            name,
            expression,
            origin=get_origin(expression_source),
            truth=truth,
            samples=samples,
            sources=sorted({*sources, *sidecar_sources, *public_sources}),
            replace=replace,
        )
    return notes


def _keep_rows(
    table: pd.DataFrame, samples: pd.Index, name: str, option: Literal["truth", "samples"]
) -> tuple[pd.DataFrame, Note]:
    """Return the rows of a replaced dataset's truth or sample table that belong to `samples`."""
    description = "truth" if option == "truth" else "sample table"
    table, _ = align_sample_names(table.dropna(how="all"), samples)
    is_kept = table.index.isin(samples)
    if not is_kept.any():
        raise InputError(
            f"Replacing {name!r} would drop its {description}, whose samples "
            f"({format_examples(table.index)}) are not among the new ones "
            f"({format_examples(samples)}). Pass --{option}, or remove the dataset first.",
            code="replace_drops_table",
        )
    message = f"Kept the {description} of {name!r} for {is_kept.sum():,} samples."
    if not is_kept.all():
        message += f" Dropped the rows of absent samples: {format_examples(table.index[~is_kept])}."
    matching_rows = table.loc[samples[samples.isin(table.index)]].dropna(axis="columns", how="all")
    return matching_rows.rename_axis("sample"), Note(f"{option}_kept", "info", message)


def fetch_datasets(
    warehouse: Warehouse, names: Sequence[str], *, replace: bool = False
) -> list[str]:
    """Implement `Workspace.fetch_dataset`."""
    from mixtruth.io.cohorts import COHORTS, fetch_cohort

    names = list(COHORTS) if "all" in names else list(dict.fromkeys(names))
    if not names:
        raise InputError(
            f"No cohort was named. Pass `all`, or choose from: {', '.join(COHORTS)}.",
            code="missing_cohort_name",
        )
    cohorts, failures = {}, {}
    for name in track_progress(names, "Fetching cohorts"):
        try:
            cohorts[name] = fetch_cohort(name)
        except DownloadError as error:
            failures[name] = error
    if not cohorts:
        raise _combine_download_failures(failures, [])
    with warehouse.write() as transaction:
        for name, cohort in cohorts.items():
            save_dataset(
                transaction,
                name,
                cohort.expression,
                origin=cohort.credits,
                truth=cohort.truth,
                samples=cohort.samples,
                sources=get_dataset_sources(name),
                replace=replace,
            )
    if failures:
        raise _combine_download_failures(failures, list(cohorts))
    return names


def _combine_download_failures(
    failures: dict[str, DownloadError], stored_names: list[str]
) -> DownloadError:
    lines = [f"Stored {', '.join(stored_names)}."] if stored_names else []
    lines += [f"The cohort {name} is unavailable. {error}" for name, error in failures.items()]
    return DownloadError("\n".join(lines), code=next(iter(failures.values())).code)


def export_dataset(
    warehouse: Warehouse,
    name: str,
    output_directory: PathLike,
    *,
    file_format: str = "tsv",
    replace: bool = False,
) -> list[Path]:
    """Implement `Workspace.export_dataset`."""
    with warehouse.read() as connection:
        dataset = load_dataset(connection, name)
    expression = load_expression(warehouse, dataset).restore_incomplete_genes()
    if file_format == "challenge":
        writers = _build_challenge_writers(dataset, expression)
    else:
        writers = _build_table_writers(dataset, expression, file_format)

    paths = [Path(output_directory, file_name) for file_name in writers]
    # The file names are fixed, so they can collide with the user's original files.
    if not replace and (existing_paths := [path for path in paths if path.exists()]):
        raise InputError(
            f"{existing_paths[0]} exists. Choose another directory, or add --replace (in Python, "
            "replace=True).",
            code="output_exists",
        )
    for path, write_file in zip(paths, writers.values(), strict=True):
        write_file(path)
    write_sidecar(paths[0], describe_expression(expression))
    if dataset.truth:
        write_sidecar(paths[1], {"kind": dataset.truth.kind, "sources": "\n".join(dataset.sources)})
    return paths


def _build_challenge_writers(dataset: Dataset, expression: Expression) -> _FileWriters:
    def write_input(path: Path) -> None:
        challenge.write_input(path.parent, dataset.name, expression)

    writers: _FileWriters = {challenge.INPUT_FILE_NAME: write_input}
    if dataset.truth:
        fractions = {dataset.name: dataset.truth.fractions}
        writers["gold_standard.csv"] = partial(challenge.write_gold_standard, fractions)
    return writers


def _build_table_writers(dataset: Dataset, expression: Expression, suffix: str) -> _FileWriters:
    # Values are stored in single precision; float64 would print spurious digits.
    values = expression.to_frame(np.float32).rename_axis(index="gene", columns=None)
    tables = {"expression": values}
    if dataset.truth:
        rows = to_long(dataset.truth.fractions, "cell_type", "fraction").to_pandas()
        tables["truth"] = rows.astype({"sample": str, "cell_type": str})
    if not dataset.samples.columns.empty:
        tables["samples"] = dataset.samples
    return {f"{stem}.{suffix}": partial(write_table, table) for stem, table in tables.items()}


def remove_dataset(warehouse: Warehouse, name: str) -> None:
    """Implement `Workspace.remove_dataset`."""
    # Validate `name` first, because a write would create a missing workspace.
    with warehouse.read() as connection:
        find_dataset_id(connection, name)
    with warehouse.write() as transaction:
        delete_dataset(transaction, name)
