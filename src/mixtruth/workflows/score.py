"""Rank predictions that were computed outside a workspace."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.estimates import Estimate, Kind
from mixtruth.core.notes import Note
from mixtruth.core.totals import add_totals
from mixtruth.core.truth import Truth, TruthKind
from mixtruth.io.tables.predictions import is_score_method, read_predictions
from mixtruth.io.tables.samples import align_sample_names, read_samples
from mixtruth.io.tables.truth import read_truths
from mixtruth.methods.external.output_validation import are_valid_fractions
from mixtruth.scoring.ranking import Ranking, rank_methods
from mixtruth.scoring.substitutions import apply_substitutions

_DEFAULT_DATASET_NAME = "dataset"

type _Predictions = dict[tuple[str, str], pd.DataFrame]
"""Samples x cell types, by method and dataset."""


def score_predictions(
    prediction_sources: Any,
    truth_source: Any,
    *,
    samples: Any,
    kind: Kind | None,
    truth_kind: TruthKind | None,
    level: Literal["coarse", "fine"] | None,
    types: Sequence[str] | None,
    bootstraps: int,
    seed: int,
) -> Ranking:
    """Implement `mixtruth.score`."""
    truths = {
        name or _DEFAULT_DATASET_NAME: truth
        for name, truth in read_truths(truth_source, kind=truth_kind).items()
    }
    predictions, declared_kinds, alignment_notes = _match_predictions(prediction_sources, truths)
    non_fraction_methods = {
        method
        for (method, _), values in predictions.items()
        if is_score_method(method) or not are_valid_fractions(values)
    }
    kinds: dict[str, Kind] = {
        method: declared_kind or kind or ("score" if method in non_fraction_methods else "fraction")
        for method, declared_kind in declared_kinds.items()
    }
    sample_tables = {
        name: read_samples(samples, truth.fractions.index)
        for name, truth in truths.items()
        if samples is not None
    }
    estimates, total_notes = {}, list[Note]()
    for (method, dataset), values in predictions.items():
        truth = truths[dataset]
        values, notes = add_totals(
            values,
            additive=kinds[method] == "fraction",
            tree=truth.tree,
            known_labels=truth.fractions.columns,
        )
        estimates[method, dataset] = apply_substitutions(values, kinds[method], truth, None)
        total_notes += (note.add_prefix(f"{method}: ") for note in notes)
    ranking = rank_methods(
        estimates,
        truths,
        kinds=kinds,
        subjects={
            name: table["subject"] for name, table in sample_tables.items() if "subject" in table
        },
        level=level,
        types=types,
        bootstraps=bootstraps,
        seed=seed,
        strict=True,
    )
    truth_notes = [note for truth in truths.values() for note in truth.notes]
    kind_notes = [
        Note(
            "kind_inferred", "info", f"Read {method} as {kinds[method]}s; to override, pass --kind."
        )
        for method, declared_kind in declared_kinds.items()
        if not (declared_kind or kind)
    ]
    input_notes = dict.fromkeys([*truth_notes, *alignment_notes, *total_notes])
    return replace(ranking, notes=(*input_notes, *kind_notes, *ranking.notes))


def _match_predictions(
    sources: Any, truths: dict[str, Truth]
) -> tuple[_Predictions, dict[str, Kind | None], list[Note]]:
    """Read `sources`, and match their datasets and sample names to those of `truths`.

    Return the predictions, each method's kind if its source declares one, and notes.
    """
    predictions: _Predictions = {}
    declared_kinds: dict[str, Kind | None] = {}
    notes: list[Note] = []
    for tables, declared_kind in _read_sources(sources):
        for (method, dataset_name), values in tables.items():
            is_only_table = sum(key[0] == method for key in tables) == 1
            dataset = _match_dataset(dataset_name, is_only_table, truths)
            if dataset is None:
                continue
            if (method, dataset) in predictions:
                raise InputError(
                    f"Two sets of predictions are named {method!r}. Rename one.",
                    code="duplicate_entrant",
                )
            values, alignment_notes = align_sample_names(values, truths[dataset].fractions.index)
            _require_shared_samples(method, values, truths[dataset])
            predictions[method, dataset] = values
            declared_kinds[method] = declared_kind
            notes += alignment_notes
    if not predictions:
        raise InputError(
            f"The predictions name none of the truth's datasets: {format_examples(truths)}. "
            "Use the same `dataset` column in both files.",
            code="no_shared_datasets",
        )
    return predictions, declared_kinds, notes


def _read_sources(sources: Any) -> Iterator[tuple[_Predictions, Kind | None]]:
    """Yield each source's predictions, and their kind if the source is an `Estimate`."""
    if isinstance(sources, Mapping):
        named_sources = list(sources.items())
    else:
        sources = sources if isinstance(sources, list | tuple) else [sources]
        named_sources = [(None, source) for source in sources]
    for name, source in named_sources:
        kind = None
        if isinstance(source, Estimate):
            values = source.values.dropna(axis="columns", how="all")
            name, kind, source = name or source.method, source.kind, values
        tables = read_predictions(source)
        if name is not None and len({method for method, _ in tables}) == 1:
            tables = {(str(name), dataset): values for (_, dataset), values in tables.items()}
        yield tables, kind


def _match_dataset(name: str, is_only_table: bool, truths: dict[str, Truth]) -> str | None:
    """Return the key in `truths` for `name`. Single tables match if either one is unnamed."""
    if name in truths:
        return name
    if is_only_table and len(truths) == 1 and (not name or _DEFAULT_DATASET_NAME in truths):
        return next(iter(truths))
    return None


def _require_shared_samples(method: str, values: pd.DataFrame, truth: Truth) -> None:
    if not values.index.isin(truth.fractions.index).any():
        raise InputError(
            f"No sample of {method} ({format_examples(values.index)}) is in the truth "
            f"({format_examples(truth.fractions.index)}). Use the same sample names in both.",
            code="no_shared_samples",
        )
