"""Score every entrant on every measured (dataset, cell type) pair, in every resample."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.estimates import Kind
from mixtruth.core.notes import Note
from mixtruth.core.truth import Truth
from mixtruth.scoring.metrics import METRICS, MetricEvaluator
from mixtruth.scoring.resampling import assign_resampling_units, draw_resamples

CONSENSUS = "consensus"
MIN_SCORED_SAMPLES = 3


@dataclass(frozen=True, eq=False)
class ScoredPair:
    """One cell type in one dataset, with the scores of the entrants that estimate it."""

    dataset: str
    cell_type: str
    n_samples: int
    entrants: list[str]
    scores: np.ndarray
    """Metrics x entrants x draws. Draw 0 is the original dataset."""


def score_dataset(
    dataset: str,
    predictions: Mapping[str, pd.DataFrame],
    truth: Truth,
    *,
    kinds: Mapping[str, Kind],
    subjects: pd.Series | None = None,
    bootstraps: int = 0,
    seed: int = 0,
    consensus: bool = False,
    strict: bool = False,
) -> tuple[list[ScoredPair], list[Note]]:
    """Return the scorable pairs of `dataset`, and notes on the unscorable ones.

    An entrant that lacks some samples of a cell type gets no score for that type, so omitting
    difficult samples cannot raise a score. With `strict`, it raises `InputError` instead.
    """
    has_truth = pd.notna(truth.fractions.to_numpy()).any(axis=1)
    samples = pd.Index(sorted(truth.fractions.index[has_truth], key=str))
    cell_types = pd.Index(sorted(truth.fractions.columns))
    measured = _align_values(truth.fractions, samples, cell_types)
    entrants = np.array(sorted(predictions), dtype=object)
    predicted = np.empty((len(entrants), len(cell_types), len(samples)))
    for index, entrant in enumerate(entrants):
        predicted[index] = _align_values(predictions[entrant], samples, cell_types)
    is_predicted, is_measured = np.isfinite(predicted), np.isfinite(measured)

    notes = []
    is_unpredicted = is_measured.any(axis=0) & ~is_predicted.any(axis=(0, 1))
    if is_unpredicted.any() and is_predicted.any() and not strict:
        message = (
            f"{dataset}: no method has estimates for {format_examples(samples[is_unpredicted])}."
        )
        notes.append(Note("samples_without_estimates", "warning", message))
        is_measured[:, is_unpredicted] = False

    is_complete = (is_predicted | ~is_measured).all(axis=2)
    is_partial = (is_predicted & is_measured).any(axis=2) & ~is_complete
    for index in np.flatnonzero(is_partial.any(axis=1)).tolist():
        is_missing = (is_measured & ~is_predicted[index])[is_partial[index]].any(axis=0)
        message = (
            f"{entrants[index]} has no estimate of "
            f"{format_examples(cell_types[is_partial[index]])} "
            f"for {format_examples(samples[is_missing])} in {dataset}"
        )
        if strict:
            raise InputError(
                f"{message}. Estimate a cell type in every measured sample or none.",
                code="incomplete_predictions",
            )
        message += ", so those pairs are not scored."
        notes.append(Note("incomplete_predictions", "warning", message))

    pairs, evaluations, unscorable_types = [], [], []
    for column, cell_type in enumerate(cell_types):
        sample_mask, entrant_mask = is_measured[column], is_complete[:, column]
        values = measured[column, sample_mask]
        if len(values) < MIN_SCORED_SAMPLES or values.min() == values.max():
            unscorable_types += [cell_type] if len(values) else []
            continue
        names = [
            *entrants[entrant_mask],
            *([CONSENSUS] if consensus and entrant_mask.any() else []),
        ]
        scores = np.empty((len(METRICS), len(names), bootstraps + 1))
        pairs.append(ScoredPair(dataset, cell_type, len(values), names, scores))
        if names:
            evaluator = MetricEvaluator(predicted[entrant_mask, column][:, sample_mask], values)
            evaluations.append(
                (evaluator, slice(None) if sample_mask.all() else sample_mask, scores)
            )
    if unscorable_types:
        message = (
            f"{dataset}: {', '.join(unscorable_types)} cannot be scored, because the truth is "
            f"constant or has fewer than {MIN_SCORED_SAMPLES} samples."
        )
        notes.append(Note("unscorable_types", "warning", message))
    if not evaluations:
        return pairs, notes

    units = assign_resampling_units(samples, subjects)
    if bootstraps and units.max() + 1 < len(samples):
        message = f"{dataset}: resampled by subject ({units.max() + 1} subjects)."
        notes.append(Note("resampled_by_subject", "info", message))
    start = 0
    for counts in draw_resamples(samples, units, bootstraps, seed):
        block = slice(start, start := start + counts.shape[1])
        for evaluator, sample_selector, scores in evaluations:
            evaluator.score(counts[sample_selector], consensus=consensus, out=scores[:, :, block])
    for pair in pairs:
        is_fraction = [kinds.get(name) == "fraction" for name in pair.entrants]
        lacks_rmse = ~np.array(is_fraction, dtype=bool) | (truth.kind == "relative")
        pair.scores[METRICS.index("rmse"), lacks_rmse] = np.nan
    return pairs, notes


def _align_values(frame: pd.DataFrame, samples: pd.Index, cell_types: pd.Index) -> np.ndarray:
    """Return `frame` as a cell types x samples array, with NaN for missing values."""
    padded = np.full((frame.shape[1] + 1, frame.shape[0] + 1), np.nan)
    padded[:-1, :-1] = frame.to_numpy(dtype=float, na_value=np.nan).T
    return padded[_get_indices(cell_types, frame.columns)][:, _get_indices(samples, frame.index)]


def _get_indices(targets: pd.Index, labels: pd.Index) -> list[int]:
    """Return `labels.get_indexer(targets)`, without its setup cost on each new string index."""
    index_by_label = {label: index for index, label in enumerate(labels.tolist())}
    return [index_by_label.get(label, -1) for label in targets.tolist()]
