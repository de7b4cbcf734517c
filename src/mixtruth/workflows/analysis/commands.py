"""`compare`, `associate` and `survival`. Columns are checked here, before any method runs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from mixtruth.analysis.clinical import parse_event_column, parse_numeric_column
from mixtruth.analysis.groups import compare_changes, compare_groups
from mixtruth.analysis.outcomes import associate_variable, fit_survival_models
from mixtruth.analysis.results import Analysis
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.analysis.cohorts import (
    AnalysisOptions,
    get_sample_column,
    require_names,
    resolve_variable,
)
from mixtruth.workflows.analysis.engine import load_datasets, run_analysis
from mixtruth.workflows.runs.engine import Run


def run_comparison(
    warehouse: Warehouse,
    dataset_names: str | Sequence[str],
    by: str,
    keywords: Mapping[str, Any],
    *,
    groups: Sequence[str] | None = None,
    baseline: str | None = None,
    time: str | None = None,
    run: Run | None = None,
) -> Analysis:
    """Implement `Workspace.compare`. `run` supplies the estimates of a single dataset."""
    options = AnalysisOptions(**keywords)
    require_names(by=by, time=time, baseline=baseline)
    datasets, testers = load_datasets(warehouse, dataset_names), []
    for dataset in datasets:
        tester = partial(
            compare_groups
            if time is None
            else partial(compare_changes, times=get_sample_column(dataset, time)),
            labels=get_sample_column(dataset, by),
            groups=[groups] if isinstance(groups, str) else groups,
            baseline=baseline,
            # Pooling needs standard errors, which rank tests do not give.
            use_linear_model=bool(options.covariates) or len(datasets) > 1,
        )
        testers.append((dataset, tester))
    parameters = {"by": get_sample_column(datasets[0], by).name, "time": time}
    return run_analysis(warehouse, "comparison", testers, options, parameters, run)


def run_association(
    warehouse: Warehouse,
    dataset_names: str | Sequence[str],
    variable: str,
    keywords: Mapping[str, Any],
    *,
    run: Run | None = None,
) -> Analysis:
    """Implement `Workspace.associate`."""
    require_names(variable=variable)
    options, testers = AnalysisOptions(**keywords), []
    for dataset in load_datasets(warehouse, dataset_names):
        column = parse_numeric_column(resolve_variable(warehouse, dataset, variable))
        testers.append((dataset, partial(associate_variable, variable=column)))
    return run_analysis(warehouse, "association", testers, options, {"variable": column.name}, run)


def run_survival(
    warehouse: Warehouse,
    dataset_names: str | Sequence[str],
    time: str,
    event: str,
    keywords: Mapping[str, Any],
    *,
    run: Run | None = None,
) -> Analysis:
    """Implement `Workspace.survival`."""
    require_names(time=time, event=event)
    options, testers = AnalysisOptions(**keywords), []
    for dataset in load_datasets(warehouse, dataset_names):
        times = parse_numeric_column(get_sample_column(dataset, time))
        events = parse_event_column(get_sample_column(dataset, event))
        testers.append((dataset, partial(fit_survival_models, times=times, events=events)))
    parameters = {"time": times.name, "event": events.name}
    return run_analysis(warehouse, "survival", testers, options, parameters, run)
