"""Tests of cell types between groups of samples, and of their changes over time.

The unit of every test is the subject, so repeated samples are never treated as independent.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.analysis.clinical import encode_subjects, is_placeholder, sort_groups, strip_text
from mixtruth.analysis.rank_tests import Shift, estimate_independent_shift, estimate_paired_shift
from mixtruth.analysis.regression import add_intercept, build_design, fit_linear_effect
from mixtruth.analysis.results import DatasetTests
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.notes import Note

MIN_SUBJECTS = 2
MAX_GROUPS = 50
_SPARSE_TIME_CODES = ("no_repeated_measures", "too_few_groups", "too_few_subjects")


def compare_groups(
    values: pd.DataFrame,
    labels: pd.Series,
    *,
    subjects: pd.Series | None = None,
    covariates: pd.DataFrame | None = None,
    groups: Sequence[str] | None = None,
    baseline: str | None = None,
    use_linear_model: bool = False,
) -> DatasetTests:
    """Compare `values` (samples x cell types) between all pairs of groups, or with `baseline`.

    The other tables are aligned by sample name. `groups` selects and orders the groups. The tests
    are Wilcoxon's, or with `use_linear_model` least squares adjusted for numeric `covariates`.
    """
    labels = strip_text(labels.reindex(values.index))
    group_names = _select_groups(labels, groups, baseline)
    is_included = labels.isin(group_names)
    notes = []
    if not is_included.all():
        message = f"Excluded {(~is_included).sum()} samples in none of the compared groups."
        notes.append(Note("ungrouped_samples", "info", message))
    keys = [labels.rename("group"), encode_subjects(subjects, values.index)]
    means, covariate_means = (
        table.reindex(values.index)[is_included].groupby(keys).mean()
        for table in (values, values[[]] if covariates is None else covariates)
    )
    if len(means) < is_included.sum():
        message = (
            f"Averaged each subject's samples within a group: {is_included.sum()} samples "
            f"gave {len(means)} values."
        )
        notes.append(Note("averaged_subjects", "info", message))
    group_names = _drop_small_groups(means, group_names, baseline, notes)

    rows = []
    for first, second in combinations(group_names, 2):
        if baseline not in (None, first):
            continue
        *members, paired, note = _select_design(means.loc[first].index, means.loc[second].index)
        if note:
            notes.append(note.add_prefix(f"{second} against {first}: "))
        index = [
            (group, subject)
            for group, group_subjects in zip((first, second), members, strict=True)
            for subject in group_subjects
        ]
        is_second = np.arange(len(index)) >= len(members[0])
        adjustment = covariate_means.loc[index].to_numpy() if use_linear_model else None
        if (
            adjustment is not None
            and build_design(*_build_terms(is_second, adjustment, paired)) is None
        ):
            raise InputError(
                f"The covariates determine whether a subject is in {second!r} or {first!r}, so "
                "their effects cannot be separated. Remove the covariate that follows the groups.",
                code="confounded_design",
            )
        rows += [
            {"cell_type": cell_type, "group": second, "baseline": first, "paired": paired}
            | _test_difference(column.to_numpy(), is_second, adjustment, paired)
            for cell_type, column in means.loc[index].items()
        ]
    baselines = format_examples(dict.fromkeys(row["baseline"] for row in rows), MAX_GROUPS)
    message = f"Each difference is a group minus its baseline: {baselines}."
    notes.append(Note("baseline", "info", message))
    return DatasetTests(pd.DataFrame(rows), means.loc[group_names], tuple(notes))


def compare_changes(
    values: pd.DataFrame,
    labels: pd.Series,
    times: pd.Series,
    *,
    subjects: pd.Series | None,
    covariates: pd.DataFrame,
    **options: Any,
) -> DatasetTests:
    """Compare between groups each subject's change from the first time to every later one.

    This tests the interaction of time and group, with no assumption on the covariance of a
    subject's samples. `options` are those of `compare_groups`.
    """
    if subjects is None:
        raise InputError(
            f"Changes over {times.name!r} require each sample's subject. Pass --subject COLUMN.",
            code="missing_subjects",
        )
    times = strip_text(times.reindex(values.index))
    first_time, *later_times = _select_groups(times, None, None)
    keys = [strip_text(labels.reindex(values.index)), encode_subjects(subjects, values.index)]
    unit_covariates = covariates.groupby(keys).mean()

    def compare_change(time: str) -> DatasetTests:
        before, after = (values[times == name].groupby(keys).mean() for name in (first_time, time))
        units = before.index.intersection(after.index)
        if units.empty:
            raise InputError(
                f"No subject has samples at both {first_time!r} and {time!r} within one group of "
                f"{labels.name!r}. Check --subject, --time and --by.",
                code="no_repeated_measures",
            )
        changes = after - before
        result = compare_groups(
            changes.loc[units].reset_index(drop=True),
            pd.Series(units.get_level_values(0), name=labels.name),
            subjects=pd.Series(units.get_level_values(1)),
            covariates=unit_covariates.loc[units].reset_index(drop=True),
            **options,
        )
        message = f"Tested the change of the {len(units)} subjects that were sampled at both times."
        return replace(result, notes=(Note("repeated_measures", "info", message), *result.notes))

    results, errors = {}, {}
    for time in later_times:
        try:
            results[f"{first_time} to {time}"] = compare_change(time)
        except InputError as error:
            if error.code not in _SPARSE_TIME_CODES:
                raise
            errors[time] = error
    if not results:
        raise errors[later_times[0]]
    notes = [note.add_prefix(f"{name}: ") for name, x in results.items() for note in x.notes]
    if errors:
        message = (
            f"Not tested, since too few subjects have samples at both {first_time!r} and "
            f"{format_examples(errors, 10)}."
        )
        notes.append(Note("sparse_times", "warning", message))
    table = pd.concat([result.table.assign(time=name) for name, result in results.items()])
    return DatasetTests(
        table.reset_index(drop=True),
        pd.concat({name: result.values for name, result in results.items()}, names=["time"]),
        tuple(notes),
    )


def _drop_small_groups(
    means: pd.DataFrame, group_names: list[str], baseline: str | None, notes: list[Note]
) -> list[str]:
    small_groups = [group for group in group_names if len(means.loc[group]) < MIN_SUBJECTS]
    group_names = [group for group in group_names if group not in small_groups]
    if len(group_names) < 2 or baseline in small_groups:
        raise InputError(
            f"A comparison requires two groups with at least {MIN_SUBJECTS} subjects each, "
            f"but there is only one subject in {format_examples(small_groups)}. "
            "Add subjects or compare other groups.",
            code="too_few_subjects",
        )
    if small_groups:
        message = f"Excluded groups with a single subject: {format_examples(small_groups, 10)}."
        notes.append(Note("single_subject_groups", "warning", message))
    return group_names


def _select_groups(
    labels: pd.Series, groups: Sequence[str] | None, baseline: str | None
) -> list[str]:
    """Return the groups to compare, with `baseline` first."""
    present_labels = sorted(set(labels) - {""})
    for group in [*(groups or ()), *([] if baseline is None else [baseline])]:
        if group not in present_labels:
            raise build_unknown_name_error("group", group, present_labels)
    group_names = list(groups or _infer_groups(labels, present_labels))
    group_names = list(dict.fromkeys(group_names if baseline is None else [baseline, *group_names]))
    if len(group_names) < 2:
        actual = f"only {group_names[0]!r}" if group_names else "none"
        raise InputError(
            f"A comparison requires two groups, but column {labels.name!r} has {actual}. "
            "Group by another column.",
            code="too_few_groups",
        )
    return group_names


def _infer_groups(labels: pd.Series, present_labels: list[str]) -> list[str]:
    names = pd.Series([name for name in present_labels if not is_placeholder(name)], dtype=object)
    if len(names) > min(MAX_GROUPS, max(2, labels.isin(names).sum() / 2)):
        raise InputError(
            f"{labels.name!r} has {len(names)} distinct values in {len(labels)} samples "
            f"({format_examples(names)}), too many to be groups. Use `associate` for a continuous "
            "variable, or name the groups to compare with --group.",
            code="too_many_groups",
        )
    # Not merged: "Responder" and "responder" are one group, but "AA" and "Aa" are two.
    case_variants = names[names.str.casefold().duplicated(keep=False)]
    if len(case_variants):
        raise InputError(
            f"Values of {labels.name!r} differ only in letter case: "
            f"{format_examples(case_variants, 6)}. "
            "Spell each group one way or, if they are different groups, name them with --group.",
            code="ambiguous_group_case",
        )
    return sort_groups(names)


def _select_design(
    baseline_subjects: pd.Index, group_subjects: pd.Index
) -> tuple[pd.Index, pd.Index, bool, Note | None]:
    """Return both groups' subjects to test, whether they are paired, and a note on exclusions.

    The design depends only on which subjects were sampled, never on their values. If only some
    subjects are in both groups, neither test can use all; the one that retains more is selected.
    """
    shared = baseline_subjects.intersection(group_subjects)
    baseline_only, group_only = baseline_subjects.drop(shared), group_subjects.drop(shared)
    if shared.empty:
        return baseline_subjects, group_subjects, False, None
    if len(shared) < min(len(baseline_only), len(group_only)):
        message = f"unpaired, without the {len(shared)} subjects that are in both groups."
        note = Note("shared_subjects_excluded", "warning", message)
        return baseline_only, group_only, False, note
    unpaired_count = len(baseline_only) + len(group_only)
    message = f"paired, without the {unpaired_count} subjects that are in only one group."
    note = Note("unpaired_subjects_excluded", "warning", message)
    return shared, shared, True, note if unpaired_count else None


def _build_terms(
    is_second: np.ndarray, covariates: np.ndarray, paired: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tested term and the covariates. Paired data is modelled by its differences."""
    if paired:
        return np.ones(is_second.sum()), covariates[is_second] - covariates[~is_second]
    return is_second, add_intercept(covariates)


def _test_difference(
    values: np.ndarray, is_second: np.ndarray, covariates: np.ndarray | None, paired: bool
) -> dict[str, object]:
    """Test one cell type: by ranks if `covariates` is None, else by a linear model."""
    is_known = ~np.isnan(values)
    if paired:
        is_known = np.tile(is_known[is_second] & is_known[~is_second], 2)
    values, is_second = values[is_known], is_second[is_known]
    group, baseline = values[is_second], values[~is_second]
    row = {"n_group": len(group), "n_baseline": len(baseline)}
    columns = ["median_group", "median_baseline", "effect", "low", "high"]
    columns += ["rank_biserial" if covariates is None else "standard_error", "p"]
    if min(len(group), len(baseline)) < MIN_SUBJECTS:
        return row | dict.fromkeys(columns, np.nan)
    statistics: tuple[float, ...] | Shift
    if covariates is not None:
        terms = _build_terms(is_second, covariates[is_known], paired)
        statistics = fit_linear_effect(group - baseline if paired else values, *terms)
    elif paired:
        statistics = estimate_paired_shift(group - baseline)
    else:
        statistics = estimate_independent_shift(group, baseline)
    return row | dict(
        zip(columns, (np.median(group), np.median(baseline), *statistics), strict=True)
    )
