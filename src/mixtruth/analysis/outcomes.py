"""Tests of each cell type against a continuous variable or survival, on one value per subject."""

import numpy as np
import pandas as pd

from mixtruth.analysis.clinical import encode_subjects
from mixtruth.analysis.hazards import compute_kaplan_meier, compute_log_rank_p, fit_cox_effect
from mixtruth.analysis.regression import add_intercept, build_design, fit_linear_effect
from mixtruth.analysis.results import SIGNIFICANCE_LEVEL, DatasetTests
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note

MIN_SUBJECTS = 4
MIN_EVENTS_PER_TERM = 5


def associate_variable(
    values: pd.DataFrame,
    variable: pd.Series,
    *,
    subjects: pd.Series | None,
    covariates: pd.DataFrame,
) -> DatasetTests:
    """Regress each column of samples x cell types `values` on `variable` and `covariates`."""
    (values, covariates, outcomes), notes = _average_subjects(
        values, covariates, variable.to_frame(), subjects
    )
    predictor, adjustment = outcomes.to_numpy()[:, 0], add_intercept(covariates.to_numpy())
    if build_design(predictor, adjustment) is None:
        raise InputError(
            f"{variable.name!r} is constant, or is determined by the covariates, in the "
            f"{len(values)} subjects. Choose another variable, or remove a covariate.",
            code="confounded_design",
        )
    rows = []
    for cell_type, column in values.items():
        is_known = column.notna().to_numpy()
        effect = fit_linear_effect(
            column.to_numpy()[is_known], predictor[is_known], adjustment[is_known]
        )
        rows.append({"cell_type": cell_type, "n_subjects": is_known.sum(), **effect._asdict()})
    values = values.set_index(pd.Index(predictor, name="variable"), append=True)
    return DatasetTests(pd.DataFrame(rows), values, notes)


def fit_survival_models(
    values: pd.DataFrame,
    times: pd.Series,
    events: pd.Series,
    *,
    subjects: pd.Series | None,
    covariates: pd.DataFrame,
) -> DatasetTests:
    """Fit one Cox model per column of `values`, and compare its halves by the log-rank test."""
    outcomes = pd.DataFrame({"time": times, "event": events}).reindex(values.index)
    censored_times = outcomes["time"][outcomes["event"] == 0]
    if len(censored_times) > 1 and censored_times.isna().all():
        raise InputError(
            f"{times.name!r} is missing in all {len(censored_times)} censored samples, and a model "
            "of the events alone is biased. Use a column that has the time to the event or else "
            "to the last follow-up.",
            code="missing_censoring_times",
        )
    _check_survival_outcomes(outcomes.dropna(), subjects, times.name)
    (values, covariates, outcomes), notes = _average_subjects(
        values, covariates, outcomes, subjects
    )
    event_count = int(outcomes["event"].sum())
    term_count = np.linalg.matrix_rank(add_intercept(covariates.to_numpy()))
    if event_count <= term_count + 1:
        raise InputError(
            f"{events.name!r} has {event_count} events in {len(values)} subjects, and a Cox model "
            f"with {term_count} terms requires at least {term_count + 2}. Check the column, or "
            "remove covariates.",
            code="too_few_events",
        )
    if event_count < MIN_EVENTS_PER_TERM * term_count:
        message = f"{event_count} events are few for {term_count} terms: effects are exaggerated."
        notes += (Note("few_events", "warning", message),)

    rows, curves = [], {}
    for cell_type, column in values.items():
        is_known = column.notna()
        term, time = column[is_known].to_numpy(), outcomes["time"][is_known].to_numpy()
        event = outcomes["event"][is_known].to_numpy() > 0
        fit = fit_cox_effect(time, event, term, covariates[is_known].to_numpy())
        is_high = term > column.median()
        rows.append(
            {
                "cell_type": cell_type,
                "n_subjects": len(term),
                "n_events": event.sum(),
                **fit.wald._asdict(),
                # Either test alone rejects 6 to 7% at the 5% level on skewed fractions.
                "p": np.maximum(fit.wald.p, fit.likelihood_ratio_p),
                "wald_p": fit.wald.p,
                "likelihood_ratio_p": fit.likelihood_ratio_p,
                "proportional_hazards_p": fit.proportional_hazards_p,
                "log_rank_p": compute_log_rank_p(time, event, is_high),
            }
        )
        for half, is_member in (("low", ~is_high), ("high", is_high)):
            curves[cell_type, half] = compute_kaplan_meier(time[is_member], event[is_member])
    table = pd.DataFrame(rows)
    is_violated = (table[["p", "proportional_hazards_p"]] < SIGNIFICANCE_LEVEL).all(axis=1)
    if is_violated.any():
        message = (
            f"The hazard ratio of {format_examples(table['cell_type'][is_violated], 10)} changes "
            "over time, so its effect is an average over the follow-up."
        )
        notes += (Note("non_proportional_hazards", "warning", message),)
    curve_table = pd.concat(curves, names=["cell_type", "half"]).reset_index(["cell_type", "half"])
    return DatasetTests(table, values, notes, curve_table.query("n_at_risk > 0"))


def _check_survival_outcomes(
    outcomes: pd.DataFrame, subjects: pd.Series | None, time_name: object
) -> None:
    if len(negative := outcomes["time"][outcomes["time"] < 0]):
        raise InputError(
            f"{time_name!r} must not be negative, but sample {negative.index[0]!r} has "
            f"{negative.iloc[0]:g}. Correct it, or leave it empty.",
            code="negative_time",
        )
    distinct_counts = outcomes.groupby(encode_subjects(subjects, outcomes.index)).transform(
        "nunique"
    )
    if len(samples := outcomes.index[(distinct_counts > 1).any(axis=1)]):
        raise InputError(
            f"Samples of one subject differ in survival time or event: {format_examples(samples)}."
            " Give each subject one outcome, or keep one sample per subject.",
            code="conflicting_outcomes",
        )


def _average_subjects(
    values: pd.DataFrame,
    covariates: pd.DataFrame,
    outcomes: pd.DataFrame,
    subjects: pd.Series | None,
) -> tuple[list[pd.DataFrame], tuple[Note, ...]]:
    """Return the three tables with one row per subject, without samples that lack an outcome."""
    samples = outcomes.reindex(values.index).dropna().index
    codes = encode_subjects(subjects, samples)
    tables = [table.loc[samples].groupby(codes).mean() for table in (values, covariates, outcomes)]
    subject_count, names = len(tables[0]), " and ".join(map(str, outcomes.columns))
    if subject_count < MIN_SUBJECTS:
        raise InputError(
            f"Only {subject_count} subjects have {names}; at least {MIN_SUBJECTS} are required.",
            code="too_few_subjects",
        )
    notes = []
    if len(samples) < len(values):
        message = f"Excluded {len(values) - len(samples)} samples without {names}."
        notes.append(Note("missing_outcomes", "info", message))
    if subject_count < len(samples):
        message = f"Averaged each subject's samples: {len(samples)} gave {subject_count} values."
        notes.append(Note("averaged_subjects", "info", message))
    return tables, tuple(notes)
