"""The section of one analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from mixtruth.analysis.clinical import normalise_group
from mixtruth.analysis.results import SIGNIFICANCE_LEVEL, Analysis, select_final_rows
from mixtruth.reports.analyses import tables
from mixtruth.reports.figures import subjects as figures
from mixtruth.reports.figures.canvas import Plot, format_label, format_p_value
from mixtruth.reports.figures.forest import plot_forest
from mixtruth.reports.page import Block, Bullets, Section

MAX_CONTRASTS = 6
MAX_FOREST_TYPES = 40
MAX_PANELS = {"comparison": 8, "association": 8, "survival": 6}


def build_analysis_sections(analyses: Sequence[Analysis]) -> list[Section]:
    """Build a section per analysis. Figure names of a repeated kind get the study id as suffix."""
    sections = []
    for index, analysis in enumerate(analyses):
        is_repeated = any(other.kind == analysis.kind for other in analyses[:index])
        suffix = f"/study_{analysis.study_id}" if is_repeated else ""
        sections.append(Section(analysis.title, list(_build_blocks(analysis, suffix))))
    return sections


def _build_blocks(analysis: Analysis, suffix: str) -> Iterator[Block]:
    yield f"{analysis.summary} Study {analysis.study_id}, on estimates by {analysis.method}."
    yield Bullets([note for note in analysis.notes if note.severity == "warning"], "warning")
    rows = tables.prepare_rows(analysis)
    if not rows.empty:
        final_rows = select_final_rows(rows).sort_values("p", kind="stable")
        if len(findings := final_rows[final_rows["p_adjusted"] < SIGNIFICANCE_LEVEL]):
            yield tables.build_findings_table(findings, analysis)
        for plot in _build_forest_plots(analysis, rows, final_rows):
            yield replace(plot, name=plot.name + suffix)
        top_types = list(final_rows["cell_type"].unique()[: MAX_PANELS[analysis.kind]])
        top_rows = rows[rows["cell_type"].isin(top_types) & ~rows["is_pooled"]]
        for plot in _build_subject_plots(analysis, top_rows, top_types):
            yield replace(plot, name=plot.name + suffix)
        if analysis.kind == "survival":
            yield tables.build_hazards_table(top_rows)
        yield Section("All tests", [tables.build_tests_table(rows, analysis)])
    yield Bullets([note for note in analysis.notes if note.severity == "info"])


def _describe_unit(analysis: Analysis) -> str:
    return f"{analysis.measure} or score" if analysis.parameters["gene_sets"] else analysis.measure


def _build_forest_plots(
    analysis: Analysis, rows: pd.DataFrame, final_rows: pd.DataFrame
) -> Iterator[Plot]:
    is_pooled, unit = final_rows["is_pooled"].any(), _describe_unit(analysis)
    type_limit = MAX_PANELS[analysis.kind] if is_pooled else MAX_FOREST_TYPES
    for contrast in final_rows["contrast"].unique()[:MAX_CONTRASTS]:
        ranked = final_rows[final_rows["contrast"] == contrast]
        selected = ranked.head(type_limit)
        caption = f"Effects by {analysis.method}, with unadjusted 95% intervals."
        if len(selected) < len(ranked):
            caption += f" These are the {len(selected)} of {len(ranked)} with the lowest p-values."
        if is_pooled:
            # Pooling matches group names regardless of case and separators.
            members = rows[rows["contrast"].map(normalise_group) == normalise_group(contrast)]
            drawn = _insert_headings(members, selected)
            caption += (
                " Pooled rows are random-effects means. I² is the share of variance due to "
                "differences between datasets, with the p-value of Cochran's Q."
            )
        else:
            drawn = selected.sort_index().assign(is_heading=False)
        columns = {
            f"{tables.EFFECT_NAMES[analysis.kind].lower()} (95% interval)": (
                tables.format_effects(drawn)
            ),
            "adj. p": list(drawn["p_adjusted"].map(format_p_value).fillna("")),
            **({"I²": tables.format_heterogeneity(drawn)} if is_pooled else {}),
            "reliability": list(drawn["reliability"].fillna("")),
        }
        variable = format_label(analysis.parameters.get("variable"))
        name, axis_label = {
            "comparison": ("differences", f"{unit}: {format_label(contrast, 70)}"),
            "association": ("slopes", f"{unit} per unit of {variable}"),
            "survival": ("hazard_ratios", "hazard ratio per standard deviation"),
        }[analysis.kind]
        name = "/".join([name, *selected.filter(["group", "baseline", "time"]).iloc[0]])
        figure = plot_forest(drawn, columns, axis_label, is_ratio=analysis.kind == "survival")
        yield Plot(name, figure, caption)


def _insert_headings(rows: pd.DataFrame, pooled_rows: pd.DataFrame) -> pd.DataFrame:
    """Return, for each of `pooled_rows`, a heading and the rows of its cell type by dataset."""
    records = []
    for pooled in pooled_rows.itertuples():
        heading = {"label": pooled.label, "reliability": pooled.reliability}
        records.append(heading | {"is_heading": True, "is_pooled": False})
        members = rows[rows["cell_type"] == pooled.cell_type]
        members = members.assign(label=members["dataset"], reliability="", is_heading=False)
        records += members.to_dict("records")
    return pd.DataFrame(records)


def _build_subject_plots(
    analysis: Analysis, rows: pd.DataFrame, cell_types: list[str]
) -> Iterator[Plot]:
    """Yield a plot of `cell_types` for each dataset and, of changes, for each time interval."""
    keys = [name for name in ("dataset", "time") if name in analysis.values.index.names]
    subsets = rows.groupby(keys, sort=False) if keys else [((), rows)]
    unit = _describe_unit(analysis)
    for key, tests in subsets:
        values = analysis.values.xs(key, level=keys) if keys else analysis.values
        tested = set(tests["cell_type"])
        labels = {name: analysis.tree.get_label(name) for name in cell_types if name in tested}
        caption = f"The types with the lowest p-values{' in ' * bool(key)}{', '.join(key)}. "
        if analysis.kind == "comparison":
            axis_label = f"change in {unit}" if "time" in keys else unit
            name, figure = "groups", figures.plot_groups(values, tests, labels, axis_label)
            caption += "Each point is a subject, and bars are medians. "
            caption += "Lines connect a subject's values. " * bool(tests["paired"].any())
            caption += "The p-values are adjusted for multiple testing."
        elif analysis.kind == "association":
            axis_labels = analysis.parameters["variable"], unit
            name, figure = "scatter", figures.plot_associations(values, tests, labels, axis_labels)
            caption += (
                "Each point is a subject, and the line is the simple regression. The p-values are "
                "adjusted for multiple testing."
            )
        else:
            assert analysis.curves is not None
            curves = analysis.curves[analysis.curves["dataset"] == tests["dataset"].iloc[0]]
            figure = figures.plot_survival_curves(
                curves, tests, labels, analysis.parameters["time"]
            )
            name = "kaplan_meier"
            caption += (
                "Kaplan-Meier curves split at the median, with ticks at censoring times. The "
                "log-rank p-values are unadjusted."
            )
        if analysis.parameters["covariates"]:
            drawn = "curves" if analysis.kind == "survival" else "points"
            caption += f" The {drawn} are not adjusted for the covariates."
        yield Plot("/".join([name, *key]), figure, caption)
