"""Running one test on every dataset: pooling, adjustment, checks of findings, and recording."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.analysis.composition import compute_log_ratios, find_identical_columns
from mixtruth.analysis.pooling import (
    adjust_p_values,
    find_unpooled_contrasts,
    get_contrast_columns,
    join_datasets,
)
from mixtruth.analysis.results import (
    POOLED,
    SIGNIFICANCE_LEVEL,
    Analysis,
    AnalysisKind,
    DatasetTests,
    get_effect_signs,
    select_final_rows,
)
from mixtruth.analysis.summary import summarise_findings
from mixtruth.core.errors import InputError, NotApplicableError, format_examples
from mixtruth.core.notes import Note
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, load_dataset
from mixtruth.workflows.analysis.cohorts import (
    AnalysisOptions,
    Cohort,
    prepare_cohort,
    resolve_tissue,
)
from mixtruth.workflows.analysis.storage import serialise_analysis
from mixtruth.workflows.recording import attach_files, record_study
from mixtruth.workflows.runs.engine import Run, run_methods
from mixtruth.workflows.runs.entrants import resolve_entrants

CHECKING_METHODS = ("mixtruth", "epic:builtin", "mcp_counter:builtin", "xcell:builtin")
"""Four different algorithms that run offline; those other than the tested one check findings."""

MAX_BELOW_LIMIT_SHARE = 0.5

RESULT_TABLES = {
    "comparison": "group_differences",
    "association": "associations",
    "survival": "survival_effects",
}

type Tester = Callable[..., DatasetTests]
"""Takes samples x cell types, and the keywords `subjects` and `covariates`."""


def load_datasets(warehouse: Warehouse, names: str | Sequence[str]) -> list[Dataset]:
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    if not names or (len(names) > 1 and POOLED in names):
        raise InputError(
            f"Expected one or more datasets, none of several called {POOLED!r}, but got {names}.",
            code="invalid_datasets",
        )
    warehouse.require_exists()
    with warehouse.read() as connection:
        return [load_dataset(connection, name) for name in names]


def run_analysis(
    warehouse: Warehouse,
    kind: AnalysisKind,
    testers: Sequence[tuple[Dataset, Tester]],
    options: AnalysisOptions,
    parameters: Mapping[str, Any],
    run: Run | None = None,
) -> Analysis:
    """Apply each dataset's tester to its estimates, and store the result as a study.

    `run` supplies the estimates of a single dataset, in place of `options.method`.
    """
    if options.report is not None:
        from mixtruth.reports.page import validate_html_path

        validate_html_path(options.report)
    if len(testers) > 1 and options.method is None:
        # Saved deconvolutions may be of different methods, whose effects cannot be pooled.
        options = replace(options, method="mixtruth")
    cohorts = [prepare_cohort(warehouse, dataset, options, run) for dataset, _ in testers]
    pairs = [(cohort, tester) for cohort, (_, tester) in zip(cohorts, testers, strict=True)]
    tests = {cohort.dataset.name: _test_cohort(cohort, tester) for cohort, tester in pairs}
    table = join_datasets({name: result.table for name, result in tests.items()})
    if len(cohorts) > 1 and "n_datasets" not in table:
        raise InputError(
            f"The datasets {format_examples(tests)} share no tested cell type and contrast, so "
            "nothing can be pooled. Name their groups alike, or analyse each by itself.",
            code="nothing_to_pool",
        )
    table.insert(table.columns.get_loc("p") + 1, "p_adjusted", adjust_p_values(table))
    checking_runs = _check_findings(warehouse, table, pairs, options)

    entrant, estimate = cohorts[0].runs[0].entrant, cohorts[0].estimate
    parameters = {
        "dataset": ", ".join(tests),
        **parameters,
        "covariates": list(options.covariates),
        "subject": getattr(cohorts[0].subjects, "name", None),
        "method": entrant.name,
        "gene_sets": options.gene_sets and str(options.gene_sets),
        "level": options.level,
        "types": [options.types] if isinstance(options.types, str) else list(options.types or ()),
        "include_flagged": options.include_flagged,
    }
    values = {name: result.values for name, result in tests.items()}
    curves = {name: result.curves for name, result in tests.items() if result.curves is not None}
    analysis = Analysis(
        kind,
        _format_table(kind, table),
        pd.concat(values, names=["dataset"]) if len(values) > 1 else next(iter(values.values())),
        pd.concat(curves, names=["dataset"]).reset_index(0).reset_index(drop=True)
        if curves
        else None,
        summarise_findings(kind, table, parameters, estimate.tree),
        _collect_notes(cohorts, tests, table),
        parameters,
        entrant.name,
        estimate.measure,
        estimate.tree,
        {cohort.dataset.name: cohort.estimate for cohort in cohorts},
        resolve_tissue(warehouse, [cohort.dataset for cohort in cohorts]),
    )
    runs = [*(run for cohort in cohorts for run in cohort.runs), *checking_runs]
    run_ids = {cohort.dataset.name: cohort.runs[0].run_id for cohort in cohorts}
    study_id = _record_analysis(warehouse, analysis, runs, run_ids, options.tags)
    analysis = replace(analysis, study_id=study_id)
    if options.report is not None:
        # Imported here: matplotlib would add a second to every analysis.
        from mixtruth.reports.analyses.report import build_analysis_report

        report = build_analysis_report(analysis)
        report.save(options.report)
        attach_files(warehouse, "study", study_id, report.files)
    return analysis


def _test_cohort(cohort: Cohort, tester: Tester) -> DatasetTests:
    """Test the distinct, testable columns, and give every column of the cohort its rows."""
    testable = cohort.values.drop(columns=list(cohort.exclusions))
    same_as = find_identical_columns(testable)
    # Excluded types go through the tester without values, which gives them their empty rows.
    values = cohort.values.assign(**dict.fromkeys(cohort.exclusions, np.nan))
    result = tester(values, subjects=cohort.subjects, covariates=cohort.covariates)
    table = result.table
    is_untested = table["p"].isna()
    reasons = table["cell_type"].map(cohort.exclusions).astype(object).fillna("not estimable")
    table = table.assign(
        same_as=table["cell_type"].map(same_as).astype(object),
        not_tested=reasons.where(is_untested),
    )
    return replace(result, table=table)


def _check_findings(
    warehouse: Warehouse,
    table: pd.DataFrame,
    pairs: Sequence[tuple[Cohort, Tester]],
    options: AnalysisOptions,
) -> list[Run]:
    """Add the columns that repeat each finding on log ratios and with other methods."""
    findings = table[table["p_adjusted"] < SIGNIFICANCE_LEVEL]
    table["holds_as_ratio"] = pd.Series(dtype="boolean")
    table["agreeing_methods"] = table["other_methods"] = pd.Series(dtype=object)
    if findings.empty:
        return []
    estimate = pairs[0][0].estimate
    if estimate.kind == "fraction":
        ratios = {
            cohort.dataset.name: compute_log_ratios(cohort.estimate.values, estimate.tree)
            for cohort, _ in pairs
        }
        table["holds_as_ratio"] = _repeat_tests(findings, pairs, ratios)

    methods = [name for name in CHECKING_METHODS if name.partition(":")[0] != estimate.method]
    try:
        runs = run_methods(
            warehouse,
            [cohort.dataset for cohort, _ in pairs],
            resolve_entrants(warehouse, methods),
            seed=options.seed,
        )
    except NotApplicableError:  # no built-in reference suits these genes
        return []
    values_by_method: dict[str, dict[str, pd.DataFrame]] = {}
    for run in runs:
        if run.estimate:
            values = run.estimate.values
            values_by_method.setdefault(run.entrant.name, {})[run.dataset.name] = values
    agreement = pd.DataFrame(
        {name: _repeat_tests(findings, pairs, values) for name, values in values_by_method.items()}
    )
    for column, outcome in (("agreeing_methods", True), ("other_methods", False)):
        matches = agreement.eq(outcome).fillna(False).astype(bool)
        table[column] = matches.apply(lambda row: ", ".join(row.index[row]), axis=1)
    return runs


def _repeat_tests(
    findings: pd.DataFrame,
    pairs: Sequence[tuple[Cohort, Tester]],
    values_by_dataset: Mapping[str, pd.DataFrame],
) -> pd.Series:
    """Return whether each finding keeps its sign and p < 0.05 on other values; NA if untested."""
    tables = {}
    for cohort, tester in pairs:
        values = values_by_dataset.get(cohort.dataset.name, pd.DataFrame())
        values = values.reindex(cohort.values.index, columns=findings["cell_type"].unique())
        result = tester(values, subjects=cohort.subjects, covariates=cohort.covariates)
        tables[cohort.dataset.name] = result.table
    keys = ["dataset", *get_contrast_columns(findings)]
    repeated = findings[keys].merge(join_datasets(tables), "left", keys).set_axis(findings.index)
    is_confirmed = (repeated["p"] < SIGNIFICANCE_LEVEL) & (
        get_effect_signs(repeated) == get_effect_signs(findings)
    )
    return is_confirmed.astype("boolean").mask(repeated["p"].isna())


def _collect_notes(
    cohorts: Sequence[Cohort], tests: Mapping[str, DatasetTests], table: pd.DataFrame
) -> tuple[Note, ...]:
    by_dataset = {
        cohort.dataset.name: [*cohort.notes, *tests[cohort.dataset.name].notes]
        for cohort in cohorts
    }
    notes = [
        note
        if all(note in other for other in by_dataset.values())
        else note.add_prefix(f"{name}: ")
        for name, dataset_notes in by_dataset.items()
        for note in dataset_notes
    ]
    if len(cohorts) > 1 and (unpooled := find_unpooled_contrasts(table)):
        message = (
            f"Not pooled, since no other dataset tests the same groups: {'; '.join(unpooled)}. "
            "If the groups are equivalent, give them the same names."
        )
        notes.append(Note("unpooled_contrasts", "warning", message))
    rows = select_final_rows(table)
    test_count = (rows["p"].notna() & rows["same_as"].isna()).sum()
    message = f"p_adjusted is corrected over {test_count} distinct tests (Benjamini-Hochberg)."
    notes.append(Note("multiple_testing_correction", "info", message))
    if len(diluted := rows["cell_type"][rows["holds_as_ratio"].eq(False).fillna(False)].unique()):
        message = (
            f"Fractions share one total: the findings on {format_examples(diluted, 10)} do not "
            "hold relative to the other cell types, so they may only reflect a change in those."
        )
        notes.append(Note("compositional_findings", "warning", message))
    is_below_limit = pd.concat(x.estimate.below_detection.loc[x.values.index] for x in cohorts)
    shares = rows["cell_type"].map(is_below_limit.astype(float).mean())
    is_marked = (shares > MAX_BELOW_LIMIT_SHARE) & (rows["p_adjusted"] < SIGNIFICANCE_LEVEL)
    if len(marked := rows["cell_type"][is_marked].unique()):
        message = (
            f"Most estimates of {format_examples(marked, 10)} are below the method's detection "
            "limit. They may rank samples correctly, but do not show that the type is present."
        )
        notes.append(Note("findings_below_detection_limit", "warning", message))
    return tuple(dict.fromkeys(notes))


def _format_table(kind: AnalysisKind, table: pd.DataFrame) -> pd.DataFrame:
    if kind == "comparison":
        table = table.rename(columns={"effect": "difference"})
    if kind == "survival":
        table = table.copy()
        table.insert(table.columns.get_loc("effect"), "hazard_ratio", np.exp(table["effect"]))
    # `dataset` goes last, so that `cell_type` stays the first column.
    return table[[*table.columns.drop("dataset"), "dataset"]]


def _record_analysis(
    warehouse: Warehouse,
    analysis: Analysis,
    runs: Sequence[Run],
    tested_run_ids: Mapping[str, int],
    tags: Mapping[str, Any] | None,
) -> int:
    rows = select_final_rows(analysis.table)
    is_finding = (rows["p_adjusted"] < SIGNIFICANCE_LEVEL) & rows["same_as"].isna()
    tables = {RESULT_TABLES[analysis.kind]: analysis.table}
    if analysis.curves is not None:
        tables["survival_curves"] = analysis.curves
    return record_study(
        warehouse,
        analysis.kind,
        parameters=analysis.parameters,
        metrics={"significant": is_finding.sum()},
        runs=runs,
        tables=tables,
        files=serialise_analysis(analysis, tested_run_ids),
        tags=tags,
    )
