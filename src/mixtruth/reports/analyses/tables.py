"""The tests of an analysis as display text."""

import math

import numpy as np
import pandas as pd

from mixtruth.analysis.results import SIGNIFICANCE_LEVEL, Analysis
from mixtruth.reports import reliability
from mixtruth.reports.figures.canvas import format_p_value
from mixtruth.reports.page import Table

EFFECT_NAMES = {"comparison": "Difference", "association": "Slope", "survival": "Hazard ratio"}
_NUMERIC_COLUMNS = ("Subjects", "Events", "p", "Adjusted p", "I²", "Log-rank p")


def prepare_rows(analysis: Analysis) -> pd.DataFrame:
    """Return the distinct tested rows, with `effect`, `low` and `high` on the displayed scale."""
    rows = analysis.table.rename(columns={"difference": "effect"}).dropna(subset="p")
    rows = rows[rows["same_as"].isna()]
    if analysis.kind == "survival":
        rows = rows.assign(**np.exp(rows[["effect", "low", "high"]]))
    accuracy = reliability.get_cohort_accuracy(
        next(iter(analysis.estimates.values())), analysis.tissue
    ).reindex(rows["cell_type"])
    ratings = map(
        reliability.rate_accuracy, accuracy["pearson"], accuracy["n_cohorts"], strict=True
    )
    is_pooled = rows["n_datasets"].notna() if "n_datasets" in rows else False
    return rows.assign(
        label=rows["cell_type"].map(analysis.tree.get_label),
        reliability=list(ratings),
        is_pooled=is_pooled,
        contrast=[_format_contrast(row) for _, row in rows.iterrows()],
    )


def _format_contrast(row: pd.Series) -> str:
    if "group" not in row:
        return ""
    return f"{row['group']} minus {row['baseline']}" + (f", {row['time']}" if "time" in row else "")


def format_effects(rows: pd.DataFrame) -> list[str]:
    return [_format_effect(*row) for row in rows[["effect", "low", "high"]].to_numpy(float)]


def _format_effect(effect: float, low: float, high: float) -> str:
    """Round to the second significant digit of the interval's half-width, or to two decimals."""
    if np.isnan(effect):
        return ""
    if not 0 < high - low < np.inf:
        return f"{effect:z.3g}"
    decimals = max(2, 1 - math.floor(math.log10((high - low) / 2)))
    return f"{effect:z.{decimals}f} ({low:z.{decimals}f} to {high:z.{decimals}f})"


def format_heterogeneity(rows: pd.DataFrame) -> list[str]:
    return [
        "" if np.isnan(p) else f"{i_squared:.0%}, p = {format_p_value(p)}"
        for i_squared, p in rows[["i_squared", "heterogeneity_p"]].to_numpy(float)
    ]


def _format_subjects(rows: pd.DataFrame) -> pd.Series:
    counts = rows.filter(["n_group", "n_baseline", "n_subjects"]).astype(int).astype(str)
    return counts.agg(", ".join, axis=1)


def _build_key_columns(rows: pd.DataFrame) -> dict[str, pd.Series]:
    optional = {"Contrast": rows["contrast"], "Dataset": rows["dataset"]}
    return {"Cell type": rows["label"]} | {
        name: column for name, column in optional.items() if column.nunique() > 1
    }


def build_findings_table(findings: pd.DataFrame, analysis: Analysis) -> Table:
    """Tabulate significant rows with their checks."""
    columns = _build_key_columns(findings) | {
        f"{EFFECT_NAMES[analysis.kind]} (95% interval)": format_effects(findings),
        "Adjusted p": findings["p_adjusted"].map(format_p_value),
        "Reliability": findings["reliability"],
        "Holds as log ratio": findings["holds_as_ratio"].map({True: "yes", False: "no"}),
    }
    for name, column in (
        ("Confirmed by", "agreeing_methods"),
        ("Not confirmed by", "other_methods"),
    ):
        methods = findings[column].astype(object).fillna("").astype(str)
        columns[name] = methods.str.replace(":builtin", "").replace("", None)
    caption = (
        "Significant results, by p-value. Reliability rates the method's correlation with measured "
        f"fractions in public cohorts. {reliability.describe_cohorts(analysis.tissue)} A result "
        "that does not hold as a log ratio to the other types may only reflect a change in those. "
        "Another method, on its built-in reference, confirms a result if it gives the same sign "
        f"with p < {SIGNIFICANCE_LEVEL}. A dash means that the check does not apply."
    )
    return Table(pd.DataFrame(columns), caption, _NUMERIC_COLUMNS)


def build_tests_table(rows: pd.DataFrame, analysis: Analysis) -> Table:
    columns = _build_key_columns(rows) | {
        "Subjects": _format_subjects(rows),
        f"{EFFECT_NAMES[analysis.kind]} (95% interval)": format_effects(rows),
        "p": rows["p"].map(format_p_value),
        "Adjusted p": rows["p_adjusted"].map(format_p_value),
    }
    if "i_squared" in rows:
        columns["I²"] = format_heterogeneity(rows)
    columns["Reliability"] = rows["reliability"]
    caption = "Types with identical values are listed once, under the most specific name."
    return Table(pd.DataFrame(columns), caption, _NUMERIC_COLUMNS)


def build_hazards_table(rows: pd.DataFrame) -> Table:
    """Tabulate the test of proportional hazards for per-dataset `rows`."""
    p_values = rows["proportional_hazards_p"]
    is_rejected = (p_values < SIGNIFICANCE_LEVEL).map({True: "rejected", False: "not rejected"})
    columns = _build_key_columns(rows) | {
        "Subjects": _format_subjects(rows),
        "Events": rows["n_events"].astype(int),
        "p": p_values.map(format_p_value),
        "Proportional hazards": is_rejected.where(p_values.notna()),
    }
    caption = (
        "The test of proportional hazards on scaled Schoenfeld residuals. If it is rejected, the "
        "hazard ratio is an average over the follow-up."
    )
    return Table(pd.DataFrame(columns), caption, _NUMERIC_COLUMNS)
