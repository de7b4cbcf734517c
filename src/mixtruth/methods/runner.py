"""Running any algorithm: options, input conversion, fitting, coverage and translation."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import LEVELS
from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import (
    InputError,
    NotApplicableError,
    build_unknown_name_error,
    format_examples,
)
from mixtruth.core.estimates import Estimate, Level, compare_with_limits
from mixtruth.core.expression import Expression
from mixtruth.core.globin import remove_globin
from mixtruth.core.notes import Note
from mixtruth.core.species import BUILTIN_MOUSE
from mixtruth.core.translation import Translation, derive_translation, translate
from mixtruth.methods.base import Fit, Method
from mixtruth.methods.options import parse_options
from mixtruth.methods.registry import get_method
from mixtruth.references.lookup import STANDARD_NAMES, list_reference_names
from mixtruth.references.reference import Reference

LOW_COVERAGE_SHARE = 0.5
MAX_LISTED_OUTPUTS = 6
NO_FIT_FLAG = "no cell type of the reference fits"


def run_method(
    method: str | Method[Any],
    expression: Expression,
    reference: Reference,
    *,
    level: Level = "all",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    keeps_expression: bool = False,
) -> Estimate:
    """Estimate the cell types of each sample. Raise `NotApplicableError` for unsuitable input.

    With `keeps_expression`, the estimate may refer to `expression` for `cell_type_expression`.
    """
    method = get_method(method) if isinstance(method, str) else method
    if level not in get_args(Level):
        raise build_unknown_name_error("level", level, get_args(Level))
    parsed_options = parse_options(method, options)
    if hasattr(parsed_options, "seed") and "seed" not in (options or {}):
        parsed_options = replace(parsed_options, seed=seed)
    reference_notes = _check_reference(method, expression, reference)
    method_input = _prepare_input(method, expression, reference)
    try:
        fit = method.fit(method_input, reference, parsed_options)
    except np.linalg.LinAlgError as error:
        raise NotApplicableError(
            f"{method.title} has no unique solution ({error}), which happens when the reference's "
            "cell types are collinear. Use a reference with fewer types, or another method.",
            code="collinear_cell_types",
        ) from error

    coverage = pd.DataFrame(columns=["wanted", "found"]) if fit.coverage is None else fit.coverage
    native = fit.native.set_axis(expression.samples)
    unmeasured_outputs = native.columns.intersection(coverage.index[coverage["found"] == 0])
    if len(unmeasured_outputs) and not expression.as_is:
        native = native.assign(**dict.fromkeys(unmeasured_outputs, np.nan))

    translation = {} if level == "native" else _build_translation(fit, reference)
    values = native if level == "native" else _select_level(native, translation, level, reference)
    details = _build_details(fit, values, translation)
    if (has_no_fit := native.isna().all(axis=1)).any():
        flags = details.get("flag", "")
        details["flag"] = np.where(has_no_fit & (flags == ""), NO_FIT_FLAG, flags)
    notes = [*method_input.notes, *reference_notes, *fit.notes]
    notes += _describe_coverage(coverage, unmeasured_outputs)
    if method.depends_on_cohort:
        message = (
            f"{method.title} results depend on the other samples in the run: "
            "compare only samples that were run together."
        )
        notes.append(Note("depends_on_cohort", "warning", message))
    expression_fit = None
    if keeps_expression and fit.cell_type_expression is not None:
        expression_fit = fit.cell_type_expression.select_types(values.columns, translation)
    return Estimate(
        values=values.rename_axis(index="sample", columns=None),
        measure=fit.measure,
        method=method.name,
        reference=reference.name,
        details=details.rename_axis(index="sample"),
        coverage=coverage.rename_axis(index="output"),
        options={**asdict(parsed_options), **fit.resolved_options},
        notes=tuple(notes),
        tree=reference.tree,
        expression_fit=expression_fit,
    )


def _check_reference(
    method: Method[Any], expression: Expression, reference: Reference
) -> list[Note]:
    """Raise if `reference` is for another method or species. Return a note if it may be."""
    if reference.method != method.name:
        raise InputError(
            f"The reference {reference.name!r} is for {reference.method}, not {method.name}.",
            code="reference_method_mismatch",
        )
    species = {expression.species, reference.species}
    if len(species) == 1 or None in species:
        return []
    problem = (
        f"The input has {expression.species} genes ({format_examples(expression.genes)}), but the "
        f"{reference.name} reference of {method.title} has {reference.species} genes"
    )
    # The rodents share most symbols, so a short gene list does not distinguish them.
    if species == {"mouse", "rat"} and reference.name not in STANDARD_NAMES:
        return [Note("species_mismatch", "warning", f"{problem}. They were matched by symbol.")]
    advice = f"Pass or train a {expression.species} reference"
    if expression.species == "mouse" and BUILTIN_MOUSE in list_reference_names(method):
        advice = f"Use {method.name}:{BUILTIN_MOUSE}"
    target = reference.species
    if expression.species == "rat" and reference.name == "builtin":
        target = "mouse" if BUILTIN_MOUSE in list_reference_names(method) else target
    raise NotApplicableError(
        f"{problem}. {advice}, or map the genes with --orthologues {target}, which is less "
        f"accurate. If the input is {reference.species}, pass --species {reference.species}.",
        code="species_mismatch",
    )


def _prepare_input(method: Method[Any], expression: Expression, reference: Reference) -> Expression:
    if len(expression.samples) < method.min_samples:
        raise NotApplicableError(
            f"{method.title} compares samples with each other, so it requires at least "
            f"{method.min_samples} samples, but the input has {len(expression.samples)}. Add "
            "samples, or use a method that estimates each sample separately, such as the default.",
            code="too_few_samples",
        )
    if method.takes_gaps:
        expression = expression.restore_incomplete_genes()
    if method.needs in ("linear", "log2") and not _estimates_red_cells(reference):
        expression = remove_globin(expression)
    if method.needs != "counts":
        return convert_expression(expression, method.needs)
    if expression.unit not in ("counts", "umi") or expression.scale != "linear":
        raise NotApplicableError(
            f"{method.title} requires raw read or UMI counts, but the input has the unit "
            f"{expression.unit} and the scale {expression.scale}. Pass counts, or declare them "
            "with --unit counts or --unit umi.",
            code="counts_required",
        )
    return expression


def _estimates_red_cells(reference: Reference) -> bool:
    """Return whether globin is a signal for `reference` instead of a contaminant."""
    if reference.translation:
        return "erythroid" in reference.translation
    tables = reference.tables.values()
    outputs = {str(name) for table in tables for name in table.get("cell_type", table.columns)}
    return "erythroid" in map(reference.tree.find_cell_type, outputs)


def _build_translation(fit: Fit, reference: Reference) -> Translation:
    """Return the translation in tree order, with the remainder, which a reference may not list."""
    outputs, tree = fit.native.columns, reference.tree
    translation = dict(
        fit.translation
        or reference.translation
        or derive_translation(outputs, additive=fit.measure != "score", tree=tree)
    )
    if remainder := tuple(output for output in outputs if tree.find_cell_type(output) == "other"):
        translation["other"] = remainder
    return {node: translation[node] for node in tree if node in translation} | translation


def _select_level(
    native: pd.DataFrame, translation: Translation, level: str, reference: Reference
) -> pd.DataFrame:
    values = translate(native, translation)
    if level == "all":
        return values
    if values.columns.intersection(LEVELS[level]).empty:
        raise NotApplicableError(
            f"{reference.method} with the {reference.name} reference estimates none of the {level} "
            f"cell types, only {format_examples(values.columns, 5)}. Use the level 'all' or "
            "'native'.",
            code="level_not_available",
        )
    return values.reindex(columns=LEVELS[level])


def _build_details(fit: Fit, values: pd.DataFrame, translation: Translation) -> pd.DataFrame:
    """Return TYPE_low, _high, _p and _limit for the types in `values`, then `fit.details`.

    A statistic of an output also applies to each node that consists of only that output.
    """
    statistics: dict[str, pd.DataFrame] = {}
    if fit.intervals is not None:
        statistics |= {"low": fit.intervals.low, "high": fit.intervals.high}
    if fit.p_values is not None:
        statistics["p"] = fit.p_values
    if fit.detection_limits is not None:
        statistics["limit"] = fit.detection_limits
    reported_types = list(values.columns[values.notna().any()]) if statistics else []
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for table in statistics.values() for name in table):
        nodes = [x for x in reported_types if x == name or translation.get(x) == (name,)]
        for suffix, table in statistics.items():
            if name in table:
                columns |= {f"{node}_{suffix}": table[name].array for node in nodes}
    if fit.details is not None:
        columns |= {name: column.array for name, column in fit.details.items()}
    details = pd.DataFrame(columns, values.index, pd.Index(list(columns), dtype=str))
    if fit.detection_limits is not None:
        names = values.columns.to_numpy(object)
        is_below = compare_with_limits(values, details).to_numpy()
        details["below_detection"] = [" ".join(names[row]) for row in is_below]
    return details


def _describe_coverage(coverage: pd.DataFrame, unmeasured_outputs: pd.Index) -> list[Note]:
    notes = []
    if len(unmeasured_outputs):
        message = (
            f"The input has no marker gene of {format_examples(unmeasured_outputs, 10)}, so those "
            "types and every total that includes them are missing."
        )
        notes.append(Note("markers_missing", "warning", message))
    match_counts = coverage["found"]
    low = coverage[(match_counts > 0) & (match_counts < LOW_COVERAGE_SHARE * coverage["wanted"])]
    if len(low):
        listed = low[:MAX_LISTED_OUTPUTS]
        outputs = ", ".join(f"{x} ({row.found} of {row.wanted})" for x, row in listed.iterrows())
        if len(low) > len(listed):
            outputs += f" and {len(low) - len(listed)} more"
        message = f"The input has under half of the marker genes of {outputs}."
        notes.append(Note("low_marker_coverage", "warning", message))
    return notes
