"""Build a report from estimates or expression, without writing to a workspace."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mixtruth.analysis.results import Analysis
from mixtruth.core.errors import InputError
from mixtruth.core.estimates import Estimate
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.execution.pool import open_pool
from mixtruth.io.expression.reader import read_expression
from mixtruth.methods.contrasts import infer_tissue
from mixtruth.reports.analyses.report import build_analysis_report
from mixtruth.reports.deconvolution import build_deconvolution_report, select_cell_types
from mixtruth.reports.page import Report, validate_html_path
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.report import DEFAULT_REPORT_METHODS
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.runs.execution import build_no_result_error, run_entrant


def create_standalone_report(
    source: Any,
    input_options: InputOptions,
    methods: Any,
    *,
    name: str | None,
    level: str | None,
    types: Sequence[str] | None,
    seed: int,
    accept_licence: bool,
    workspace_path: PathLike | None,
    out: PathLike | None,
) -> Report:
    """Implement `mixtruth.report`."""
    if out is not None:
        validate_html_path(out)
    if isinstance(source, Analysis):
        if methods or level or types:
            raise InputError(
                "`methods`, `level` and `types` do not apply to a finished analysis. Pass them to "
                "`compare`, `associate` or `survival`.",
                code="conflicting_options",
            )
        report = build_analysis_report(source)
        if out is not None:
            report.save(out)
        return report
    tissue = input_options.tissue
    name = name or (Path(source).name if isinstance(source, str | Path) else "the samples")
    reasons: dict[str, str] = {}
    if isinstance(source, Estimate | list | tuple):
        if methods:
            raise InputError(
                "`source` holds estimates, and `methods` applies only to expression. Remove it.",
                code="conflicting_options",
            )
        estimates = _index_by_name([source] if isinstance(source, Estimate) else source)
    else:
        warehouse = Warehouse(workspace_path)
        expression = read_expression(source, input_options)
        tissue = expression.tissue or infer_tissue(expression)
        entrants = resolve_entrants(
            warehouse, methods, defaults=DEFAULT_REPORT_METHODS, accept_licence=accept_licence
        )
        with open_pool() as pool:
            expression = replace(expression, mapper=pool.map)
            results = {
                entrant.name: run_entrant(entrant, expression, name, seed) for entrant in entrants
            }
        estimates = {key: result.estimate for key, result in results.items() if result.estimate}
        reasons = {key: result.reason for key, result in results.items() if result.reason}
        if not estimates:
            raise build_no_result_error(entrants[0].name, name, results[entrants[0].name].reason)
    report = build_deconvolution_report(
        name, select_cell_types(estimates, level, types), tissue=tissue, skipped=reasons
    )
    if out is not None:
        report.save(out)
    return report


def _index_by_name(estimates: Sequence[Estimate]) -> dict[str, Estimate]:
    """Key each estimate by its method; append its reference, then its position, to be unique."""
    if not estimates or not all(isinstance(estimate, Estimate) for estimate in estimates):
        raise InputError(
            "A list passed as `source` must hold one or more results of `deconvolve`.",
            code="invalid_estimates",
        )
    estimates_by_name: dict[str, Estimate] = {}
    for position, estimate in enumerate(estimates, 1):
        if set(estimate.values.index) != set(estimates[0].values.index):
            raise InputError(
                f"Estimates 1 and {position} are of different samples. Report on each separately.",
                code="sample_mismatch",
            )
        qualified_name = f"{estimate.method}:{estimate.reference}"
        candidates = (estimate.method, qualified_name, f"{qualified_name} {position}")
        name = next(candidate for candidate in candidates if candidate not in estimates_by_name)
        estimates_by_name[name] = estimate
    return estimates_by_name
