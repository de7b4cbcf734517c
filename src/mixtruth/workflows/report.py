"""Build the report of a dataset or a benchmark, and store it with its figures."""

from collections.abc import Sequence
from typing import Any

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import PathLike
from mixtruth.reports.page import Report, validate_html_path
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import list_dataset_names
from mixtruth.warehouse.lookups import find_latest_result, has_benchmarks, list_code_versions
from mixtruth.warehouse.report_data import load_benchmark_details, load_latest_studies
from mixtruth.workflows.recording import attach_files, record_study
from mixtruth.workflows.runs.dataset_runs import get_dataset_runs

DEFAULT_REPORT_METHODS = ("mixtruth", "quantiseq", "xcell", "mcp_counter")


def create_report(
    warehouse: Warehouse,
    dataset_name: str | None = None,
    *,
    benchmark_id: int | None = None,
    methods: Any = None,
    by: str | None = None,
    subject: str | None = None,
    baseline: str | None = None,
    level: str | None = None,
    types: Sequence[str] | None = None,
    seed: int = 0,
    accept_licence: bool = False,
    out: PathLike | None = None,
) -> Report:
    """Implement `Workspace.report`."""
    warehouse.require_exists()
    if out is not None:
        validate_html_path(out)
    if benchmark_id is not None and (dataset_name or methods or by or level or types):
        raise InputError(
            f"--benchmark {benchmark_id} cannot be combined with a dataset, --method, --by, "
            "--level or --types. Report on either the benchmark or the dataset.",
            code="conflicting_options",
        )
    if (subject or baseline) and not by:
        raise InputError(
            "--subject and --baseline apply to a group comparison. Add --by COLUMN.",
            code="missing_group_column",
        )
    if dataset_name is None and benchmark_id is None:
        dataset_name = _select_default_dataset(warehouse, bool(methods or by or level or types))
    if dataset_name is None:
        return _create_benchmark_report(warehouse, benchmark_id, out)

    # Imported here: a benchmark report needs neither these figures nor scipy.stats.
    from mixtruth.reports.deconvolution import build_deconvolution_report, select_cell_types
    from mixtruth.workflows.analysis.cohorts import find_column, resolve_tissue
    from mixtruth.workflows.analysis.commands import run_comparison
    from mixtruth.workflows.analysis.storage import load_latest_analyses

    runs = get_dataset_runs(
        warehouse,
        dataset_name,
        methods,
        DEFAULT_REPORT_METHODS,
        seed=seed,
        accept_licence=accept_licence,
    )
    estimates = select_cell_types(
        {run.entrant.name: run.estimate for run in runs if run.estimate}, level, types
    )
    primary_run = next(run for run in runs if run.estimate)
    dataset = primary_run.dataset
    if by:
        keywords = {"subject": subject, "level": level, "types": types, "seed": seed}
        run_comparison(warehouse, dataset_name, by, keywords, baseline=baseline, run=primary_run)
    with warehouse.read() as connection:
        versions = list_code_versions(connection, (run.run_id for run in runs))
        analyses = load_latest_analyses(connection, dataset.dataset_id)
    group_columns = (x.parameters["by"] for x in analyses if x.kind == "comparison")
    group_column = next(group_columns, None)
    report = build_deconvolution_report(
        dataset_name,
        estimates,
        tissue=resolve_tissue(warehouse, [dataset]),
        skipped={run.entrant.name: run.reason for run in runs if run.reason},
        analyses=analyses,
        groups=find_column(dataset.samples, group_column) if group_column else None,
        versions=versions,
    )
    if out is not None:
        report.save(out)
    parameters: dict[str, Any] = {
        "dataset": dataset_name,
        "by": by,
        "subject": subject,
        "baseline": baseline,
    }
    parameters |= {"level": level, "types": types, "analyses": [x.study_id for x in analyses]}
    record_study(warehouse, "report", parameters=parameters, runs=runs, files=report.files)
    return report


def _select_default_dataset(warehouse: Warehouse, is_required: bool) -> str | None:
    """Return the dataset to report on, or None to report on the latest benchmark and studies."""
    from mixtruth.reports.studies import STUDY_TITLES

    with warehouse.read() as connection:
        latest_result = find_latest_result(connection, STUDY_TITLES)
        names = list_dataset_names(connection)
    if latest_result and (latest_result[0] or not is_required):
        return latest_result[0]
    if len(names) == 1:
        return names[0]
    if names:
        raise InputError(
            f"Name the dataset to report on: {format_examples(names, 10)}.",
            code="ambiguous_dataset",
        )
    raise InputError(
        "There is nothing to report yet. Name an expression file, or run `mixtruth demo`.",
        code="nothing_to_report",
    )


def _create_benchmark_report(
    warehouse: Warehouse, benchmark_id: int | None, out: PathLike | None
) -> Report:
    """Report on a benchmark and the latest studies; on the studies alone if there is none."""
    from mixtruth.reports.benchmark import build_benchmark_report
    from mixtruth.reports.studies import STUDY_TITLES, build_studies_report, build_study_section

    with warehouse.read() as connection:
        studies = load_latest_studies(connection, STUDY_TITLES)
        benchmark = None
        if benchmark_id is not None or has_benchmarks(connection):
            benchmark = load_benchmark_details(connection, benchmark_id)
    if benchmark is None:
        report = build_studies_report(studies)
    else:
        report = build_benchmark_report(benchmark, list(map(build_study_section, studies)))
    if out is not None:
        report.save(out)
    if benchmark is not None:
        attach_files(warehouse, "benchmark", benchmark.result.benchmark_id, report.files)
    return report
