"""A stored dataset prepared for testing: its estimates, sample variables and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mixtruth.analysis.clinical import encode_covariate
from mixtruth.analysis.composition import find_undetected_types
from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Tissue
from mixtruth.core.files import PathLike
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.methods.contrasts import infer_tissue
from mixtruth.methods.matching import locate_genes
from mixtruth.scoring.scope import resolve_ranked_types
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.runs.dataset_runs import get_dataset_runs
from mixtruth.workflows.runs.engine import Run

DEFAULT_METHODS = ("mixtruth",)


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    """The keywords that `compare`, `associate` and `survival` share."""

    covariates: Sequence[str] = ()
    method: Any = None
    gene_sets: Any = None
    subject: str | None = None
    level: Literal["coarse", "fine"] | None = None
    types: Sequence[str] | None = None
    include_flagged: bool = False
    seed: int = 0
    accept_licence: bool = False
    report: PathLike | None = None
    tags: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.covariates, str) or self.covariates is None:
            object.__setattr__(self, "covariates", [self.covariates] if self.covariates else [])
        require_names(subject=self.subject)
        validate_tags(self.tags)
        if isinstance(self.method, list | tuple):
            raise InputError(
                f"`method` takes one method, not {self.method!r}. Other methods check the "
                "findings by default; call once per method for their full tables.",
                code="expected_one_value",
            )


def require_names(**arguments: object) -> None:
    """Raise `InputError` unless each of `arguments` is a string or None."""
    for parameter, value in arguments.items():
        if not isinstance(value, str | None):
            raise InputError(
                f"`{parameter}` takes one name, not {value!r}. To adjust for further columns, "
                "pass them as `covariates`.",
                code="expected_one_value",
            )


@dataclass(frozen=True, eq=False)
class Cohort:
    dataset: Dataset
    runs: list[Run]
    """The run of the tested method, then that of the gene sets, if any."""
    estimate: Estimate
    values: pd.DataFrame
    """Included samples x tested cell types and gene sets."""
    covariates: pd.DataFrame
    """Included samples x numeric columns, without missing values."""
    subjects: pd.Series | None
    exclusions: dict[str, str]
    """The reason why each untested column of `values` is not tested."""
    notes: list[Note]


def resolve_tissue(warehouse: Warehouse, datasets: Sequence[Dataset]) -> Tissue | None:
    """Return the declared or else inferred tissue of `datasets`, or None if they differ in it."""
    tissues = {
        dataset.tissue or infer_tissue(load_expression(warehouse, dataset)) for dataset in datasets
    }
    if tissues == {"tumour", "solid"}:
        return "solid"
    return tissues.pop() if len(tissues) == 1 else None


def find_column(table: pd.DataFrame, name: str) -> pd.Series | None:
    """Return the column `name`, or the only one that differs from it in case or punctuation."""
    if name in table:
        return table[name]
    matches = [column for column in table if normalise_name(column) == normalise_name(name)]
    return table[matches[0]] if len(matches) == 1 else None


def get_sample_column(dataset: Dataset, name: str) -> pd.Series:
    if (column := find_column(dataset.samples, name)) is None:
        raise _build_unknown_column_error(dataset, name)
    return column


def resolve_variable(
    warehouse: Warehouse, dataset: Dataset, name: str, estimates: pd.DataFrame | None = None
) -> pd.Series:
    """Return the sample column, else the column of `estimates`, else the gene called `name`."""
    for table in (dataset.samples, estimates):
        if table is not None and (column := find_column(table, name)) is not None:
            return column
    expression = convert_expression(load_expression(warehouse, dataset), "log2")
    spellings = [name, name.upper(), name.capitalize()]
    # SEX, RACE and RIN are aliases of genes, so only a name with a digit is matched by alias.
    if not any(map(str.isdigit, name)):
        spellings = [spelling for spelling in spellings if spelling in expression.genes]
    rows = locate_genes(expression, spellings)
    if (rows < 0).all():
        if name == "cancer" and estimates is not None and "other" in estimates:
            raise InputError(
                f"The estimates of {dataset.name!r} have no column 'cancer'. The mixtruth model "
                "reports it only for tumours: add the dataset with --tissue tumour. The column "
                "'other' holds all cells without a type.",
                code="cancer_not_estimated",
            )
        other_names = () if estimates is None else estimates.columns
        raise _build_unknown_column_error(dataset, name, other_names)
    gene = expression.take_genes(np.array([rows[rows >= 0][0]])).to_frame().iloc[0]
    return gene.rename(f"log2 {gene.name}")


def _build_unknown_column_error(
    dataset: Dataset, name: str, other_names: Sequence[str] = ()
) -> InputError:
    if dataset.samples.columns.empty:
        return InputError(
            f"The dataset {dataset.name!r} has no sample table with the column {name!r}. Add it "
            "again with `mixtruth dataset add NAME FILE --samples TABLE --replace`.",
            code="missing_sample_table",
        )
    return build_unknown_name_error(
        f"column of {dataset.name}:", name, [*dataset.samples, *other_names], code="unknown_column"
    )


def prepare_cohort(
    warehouse: Warehouse, dataset: Dataset, options: AnalysisOptions, run: Run | None = None
) -> Cohort:
    """Select the samples and columns to test. `run` replaces the run of `options.method`."""
    subjects = (
        get_sample_column(dataset, options.subject)
        if options.subject
        else dataset.samples.get("subject")
    )
    runs = [run or _get_run(warehouse, dataset, options.method, options)]
    estimate = runs[0].estimate
    assert estimate is not None
    estimates = estimate.values.dropna(axis="columns", how="all")
    notes = [Note("estimate_source", "info", f"Estimates by {estimate.title}.")]
    cell_types = list(estimates)
    if options.gene_sets is not None:
        runs.append(_get_run(warehouse, dataset, f"ssgsea:{options.gene_sets}", options))
        assert runs[-1].estimate is not None
        scores = runs[-1].estimate.values.dropna(axis="columns", how="all")
        estimates = estimates.join(scores, suffixes=("", " (gene set)"))
    values = estimates[_select_types(estimates, cell_types, estimate, options, notes)]

    variables = [
        resolve_variable(warehouse, dataset, name, estimates) for name in options.covariates
    ]
    encoded = [encode_covariate(variable) for variable in variables]
    covariates = pd.concat([values[[]], *encoded], axis=1).reindex(values.index).astype(float)
    samples = _select_samples(estimate, covariates, options, notes)
    if subjects is None:
        message = "Samples were assumed to be independent. If they are not, pass --subject."
        notes.append(Note("independence_assumed", "info", message))

    exclusions = {}
    if estimate.kind == "fraction":
        fractions = values.loc[samples, values.columns.intersection(cell_types)]
        undetected = find_undetected_types(fractions)
        exclusions = dict.fromkeys(undetected, "below detection")
        if undetected:
            message = f"Not tested, being below detection: {', '.join(undetected)}."
            notes.append(Note("below_detection", "info", message))
    for variable in variables:
        exclusions |= {name: "covariate" for name in values if values[name].equals(variable)}
    if variables:
        # Sites or batches that are coded 1, 2, 3 enter as one slope, which the user must see.
        names = ", ".join(
            f"{variable.name} ({'numeric' if variable.name in table else 'categorical'})"
            for variable, table in zip(variables, encoded, strict=True)
        )
        notes.append(Note("covariates", "info", f"Adjusted for {names}."))
    values, covariates = values.loc[samples], covariates.loc[samples]
    return Cohort(dataset, runs, estimate, values, covariates, subjects, exclusions, notes)


def _get_run(warehouse: Warehouse, dataset: Dataset, method: Any, options: AnalysisOptions) -> Run:
    runs = get_dataset_runs(
        warehouse,
        dataset.name,
        None if method is None else [method],
        DEFAULT_METHODS,
        seed=options.seed,
        accept_licence=options.accept_licence,
    )
    return next(run for run in runs if run.estimate)


def _select_types(
    estimates: pd.DataFrame,
    cell_types: list[str],
    estimate: Estimate,
    options: AnalysisOptions,
    notes: list[Note],
) -> list[str]:
    if not (options.level or options.types):
        return list(estimates)
    requested = resolve_ranked_types(
        options.level, options.types, set(estimates), tree=estimate.tree
    )
    selected = [name for name in requested if name in estimates]
    if not selected:
        raise InputError(
            f"{estimate.method} estimated none of the requested cell types. It has: "
            f"{format_examples(estimates.columns, 30)}. Choose another method with --method.",
            code="types_not_estimated",
        )
    if missing := [name for name in requested if name not in estimates]:
        notes.append(
            Note("types_not_estimated", "warning", f"Not estimated: {', '.join(missing)}.")
        )
    # A level selects among cell types, and leaves the gene sets in.
    return selected if options.types else [*selected, *estimates.columns.drop(cell_types)]


def _select_samples(
    estimate: Estimate, covariates: pd.DataFrame, options: AnalysisOptions, notes: list[Note]
) -> pd.Index:
    samples, flags = covariates.index, estimate.flags
    if len(flags) and options.include_flagged:
        message = f"Included {len(flags)} flagged samples: {format_examples(flags.index, 10)}."
        notes.append(Note("flagged_samples_included", "warning", message))
    elif len(flags) == len(samples):
        raise InputError(
            f"{estimate.method} flags all {len(flags)} samples ({flags.iloc[0]}). Choose another "
            "method or reference, or pass --include-flagged.",
            code="all_samples_flagged",
        )
    elif len(flags):
        samples = samples.drop(flags.index)
        message = f"Excluded {len(flags)} flagged samples: {format_examples(flags.index, 10)}."
        notes.append(Note("flagged_samples_excluded", "warning", message))
    if len(incomplete := samples[covariates.loc[samples].isna().any(axis=1)]):
        message = f"{len(incomplete)} samples lack a covariate: {format_examples(incomplete, 10)}."
        if len(incomplete) == len(samples):
            raise InputError(f"All {message} Remove that covariate.", code="missing_covariates")
        notes.append(Note("missing_covariates", "warning", f"Excluded: {message}"))
    return samples.drop(incomplete)
