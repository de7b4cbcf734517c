"""Scores across the cell types of one sample, and tests for ties with the best entrant."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixtruth.analysis.linear_models import fit_linear_model
from mixtruth.scoring.metrics import METRICS, compute_metrics

MIN_TYPES = 3
TIE_P_VALUE = 0.05


def compute_sample_scores(
    predictions: Mapping[str, pd.DataFrame], truth: pd.DataFrame
) -> pd.DataFrame:
    """Return rows of `entrant`, `sample` and the metrics across each sample's measured types.

    `predictions` must cover every value of `truth`, and is not renormalised. A sample with fewer
    than `MIN_TYPES` measured types, or with equal fractions of all of them, is omitted.
    """
    measured = truth.to_numpy(dtype=float)
    predicted = np.stack([frame.reindex_like(truth) for frame in predictions.values()], axis=1)
    scores = np.full((len(predictions), len(truth), len(METRICS)), np.nan)
    for row, is_measured in enumerate(~np.isnan(measured)):
        if is_measured.sum() >= MIN_TYPES:
            metrics = compute_metrics(predicted[row][:, is_measured], measured[row, is_measured])
            scores[:, row] = metrics.T
    index = pd.MultiIndex.from_product([predictions, truth.index], names=["entrant", "sample"])
    table = pd.DataFrame(scores.reshape(-1, len(METRICS)), index=index, columns=METRICS)
    return table.dropna().reset_index()


def summarise_scores(scores: pd.DataFrame, metric: str) -> pd.Series:
    """Return each entrant's mean `metric` over the samples of a dataset, then over datasets."""
    return scores.groupby(["entrant", "dataset"])[metric].mean().groupby("entrant").mean()


def fit_tie_model(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Fit `metric ~ entrant`, and test each entrant against the one with the best median.

    Return one row per entrant, best first. The test is unpaired and uncorrected, as in the
    Challenge.
    """
    scores = scores.dropna(subset=metric)
    medians = scores.groupby("entrant")[metric].median()
    medians = medians.sort_values(ascending=metric == "rmse", kind="stable")
    design = pd.get_dummies(scores["entrant"])[medians.index[1:]]
    fit = fit_linear_model(scores[metric], design, intercept=True)
    contrasts = fit.coefficients.reindex(medians.index)
    is_best = np.arange(len(medians)) == 0
    columns = {
        "score": summarise_scores(scores, metric)[medians.index],
        "median": medians,
        "best": is_best,
        "tied": ~is_best & ~(contrasts["p"] <= TIE_P_VALUE),
        "difference": contrasts["estimate"],
        "std_error": contrasts["std_error"],
        "t": contrasts["t"],
        "p": contrasts["p"],
        "f": fit.f,
        "f_p": fit.f_p,
    }
    return pd.DataFrame(columns, index=medians.index).reset_index()
