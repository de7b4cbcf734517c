"""The report of one cohort: its estimates and their reliability."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from mixtruth.analysis.results import Analysis
from mixtruth.core import cell_types
from mixtruth.core.cell_types import CellTypeTree, merge_trees
from mixtruth.core.digests import get_code_version
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Tissue
from mixtruth.core.notes import Note
from mixtruth.reports import reliability
from mixtruth.reports.analyses.report import describe_tests
from mixtruth.reports.analyses.sections import build_analysis_sections
from mixtruth.reports.citations import Citations, format_count, format_list
from mixtruth.reports.composition import (
    build_composition_blocks,
    build_value_blocks,
    select_estimated_values,
)
from mixtruth.reports.figures import estimates as figures
from mixtruth.reports.figures.canvas import Plot, pivot_by_type, plot_correlation_map
from mixtruth.reports.methods_text import describe_estimates
from mixtruth.reports.page import Block, Bullets, Report, Section, Table
from mixtruth.scoring.scope import resolve_ranked_types

MIN_CORRELATED_SAMPLES = 5
MAX_PAIRED_METHODS = 4
_MAIN_TYPES = {*cell_types.COARSE, *cell_types.FINE, "t", "plasma", "leukocyte", "cancer"}

Estimates = Mapping[str, Estimate]


def select_cell_types(
    estimates: Estimates, level: str | None, types: Sequence[str] | None
) -> Estimates:
    """Restrict `estimates` to the types of `level` or to `types`, if either is given."""
    if not (level or types):
        return estimates
    available = dict.fromkeys(
        name for x in estimates.values() for name in select_estimated_values(x)
    )
    tree = merge_trees(estimate.tree for estimate in estimates.values())
    requested = resolve_ranked_types(level, types, set(available), tree=tree)
    if available.keys().isdisjoint(requested):
        raise InputError(
            f"None of {format_examples(requested)} was estimated. Select among "
            f"{format_examples(available, 30)}.",
            code="types_not_estimated",
        )
    return {name: replace(x, values=x.values.filter(requested)) for name, x in estimates.items()}


def build_deconvolution_report(
    name: str,
    estimates: Estimates,
    *,
    tissue: Tissue | None = None,
    skipped: Mapping[str, str] | None = None,
    analyses: Sequence[Analysis] = (),
    groups: pd.Series | None = None,
    versions: Sequence[str] = (),
) -> Report:
    """Build the report of `estimates` of the same samples, by method name; the first is primary.

    `groups` annotates the samples in figures.
    """
    sample_count = len(next(iter(estimates.values())).values)
    sentences = [x.summary for x in sorted(analyses, key=lambda x: x.kind != "comparison")]
    sentences.append(
        f"{format_count(sample_count, 'sample')}, estimated by {format_list(estimates)}."
    )
    if flagged := {sample for estimate in estimates.values() for sample in estimate.flags.index}:
        sentences.append(f"Flagged as unreliable: {format_count(len(flagged), 'sample')}.")
    skip_notes = [
        Note("no_result", "warning", f"{method} gave no result: {reason}")
        for method, reason in (skipped or {}).items()
    ]
    tree, citations = merge_trees(estimate.tree for estimate in estimates.values()), Citations()
    methods_section = citations.build_section(
        describe_estimates(
            {name: list(estimates.values())}, versions or [get_code_version()], citations
        ),
        *(describe_tests(analysis, citations) for analysis in analyses),
    )
    sections = [
        Section("Composition", list(build_composition_blocks(estimates, groups))),
        *build_analysis_sections(analyses),
        Section("Reliability", list(_build_reliability_blocks(estimates, tree, tissue))),
        Section("Agreement", list(_build_agreement_blocks(estimates, tree))),
        Section("Input", [Bullets(skip_notes, "warning"), *_build_input_blocks(estimates, tree)]),
        Section("Estimates", list(build_value_blocks(estimates))),
        methods_section,
    ]
    return Report(f"Cell types in {name}", " ".join(sentences), sections, skip_notes)


def _build_reliability_blocks(
    estimates: Estimates, tree: CellTypeTree, tissue: Tissue | None
) -> Iterator[Block]:
    accuracies = {
        name: reliability.get_cohort_accuracy(estimate, tissue)
        for name, estimate in estimates.items()
    }
    primary_name, primary = next(iter(estimates.items()))
    values = select_estimated_values(primary)
    accuracy = accuracies[primary_name].reindex(values.columns)
    yield (
        "The accuracy of each method, at its default options, in public cohorts with measured "
        f"fractions. {reliability.describe_cohorts(tissue)} A high correlation means that samples "
        "are ranked correctly, not that the fractions are unbiased. These cohorts informed the "
        "design of mixtruth's model and built-in references, so their accuracy may be "
        "overestimated."
    )
    table = pd.DataFrame(
        {
            "Cell type": values.columns.map(tree.get_label),
            "Reliability": list(
                map(
                    reliability.rate_accuracy,
                    accuracy["pearson"],
                    accuracy["n_cohorts"],
                    strict=True,
                )
            ),
            "Mean r": accuracy["pearson"].astype(float),
            "Lowest r": accuracy["lowest"].astype(float),
            "Cohorts": accuracy["n_cohorts"].astype("Int64"),
            "Median estimate": values.median(),
            "Minimum": values.min(),
            "Maximum": values.max(),
        }
    )
    is_tested = accuracy["pearson"].notna()
    if is_tested.any():
        yield Table(
            table[is_tested],
            f"{primary_name}: its Pearson correlation r with measured fractions, and its "
            f"{primary.measure}s in these samples. Good is an r of {reliability.GOOD_PEARSON} "
            f"or more, and fair {reliability.FAIR_PEARSON} or more.",
        )
    if not is_tested.all():
        untested = format_list(values.columns[~is_tested].map(tree.get_label))
        yield f"Not validated for {primary_name} with this reference and tissue: {untested}."
    tested_methods = {name: accuracy for name, accuracy in accuracies.items() if len(accuracy)}
    if tested_methods.keys() - {primary_name}:
        rows = pd.concat(tested_methods, names=["entrant"]).reset_index()
        rows = rows[rows["cell_type"].isin(_MAIN_TYPES)]
        if len(rows):
            means = pivot_by_type(rows, "entrant", "pearson", tree).reindex(
                rows["entrant"].unique()
            )
            yield Plot(
                "trust",
                plot_correlation_map(means, "mean Pearson r"),
                "The accuracy of each method in public cohorts. Grey is untested or not estimated.",
            )


def _build_agreement_blocks(estimates: Estimates, tree: CellTypeTree) -> Iterator[Block]:
    ranks = {name: select_estimated_values(estimate) for name, estimate in estimates.items()}
    if len(ranks) < 2:
        yield "Only one method was run. Repeat --method to compare several."
        return
    if len(next(iter(ranks.values()))) < MIN_CORRELATED_SAMPLES:
        yield f"With under {MIN_CORRELATED_SAMPLES} samples, correlations are not informative."
        return
    ranks = {name: values.loc[:, values.nunique() > 1].rank() for name, values in ranks.items()}
    rows = pd.DataFrame(
        [
            (one, other, cell_type, ranks[one][cell_type].corr(ranks[other][cell_type]))
            for one, other in combinations(ranks, 2)
            for cell_type in ranks[one].columns.intersection(ranks[other].columns)
        ],
        columns=["one", "other", "cell_type", "spearman"],
    )
    if rows["cell_type"].isin(_MAIN_TYPES).any():
        rows = rows[rows["cell_type"].isin(_MAIN_TYPES)]
    if rows.empty:
        yield "These methods have no cell type in common."
        return
    if len(ranks) <= MAX_PAIRED_METHODS:
        rows = rows.assign(label=rows["one"] + " and " + rows["other"])
    else:
        rows = pd.concat(
            rows.assign(label=rows[side] + " and all others") for side in ("one", "other")
        )
    yield Plot(
        "agreement",
        plot_correlation_map(
            pivot_by_type(rows, "label", "spearman", tree).reindex(rows["label"].unique()),
            "Spearman",
        ),
        "The rank correlation between methods across samples. A low value indicates an unreliable "
        "estimate; a high one does not validate it, because methods share marker genes.",
    )


def _build_input_blocks(estimates: Estimates, tree: CellTypeTree) -> Iterator[Block]:
    methods_by_note: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        for note in dict.fromkeys(estimate.notes):
            methods_by_note.setdefault(note, []).append(name)
    yield Bullets(
        [
            note if len(names) == len(estimates) else f"For {format_list(names)}: {note}"
            for note, names in methods_by_note.items()
        ]
    )
    tables = {
        name: estimate.coverage for name, estimate in estimates.items() if len(estimate.coverage)
    }
    if tables:
        yield Plot(
            "coverage",
            figures.plot_coverage(tables, tree),
            "Gene coverage. Each point is one output of a method's reference, and the lowest is "
            "named. Orange is under half.",
        )
        counts = pd.concat(tables, names=["Method", "Output"])[["found", "wanted"]].astype(int)
        counts.columns = ["Genes found", "Genes expected"]
        yield Section("Genes found for each output", [Table(counts.reset_index())])
