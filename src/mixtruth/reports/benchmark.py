"""The report of a benchmark."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize

from mixtruth.core import cell_types
from mixtruth.core.cell_types import CellTypeTree
from mixtruth.reports.citations import CHALLENGE, Citations, format_count, format_list
from mixtruth.reports.figures import benchmark as figures
from mixtruth.reports.figures.canvas import (
    Plot,
    pivot_by_type,
    plot_correlation_map,
    plot_heat_map,
    sort_in_tree_order,
)
from mixtruth.reports.page import Block, Bullets, Log, Report, Section, Table
from mixtruth.scoring.pairs import CONSENSUS
from mixtruth.scoring.scope import MIN_RANKED_SAMPLES
from mixtruth.scoring.substitutions import apply_substitutions
from mixtruth.scoring.uncertainty import DECISIVE_BAYES_FACTOR
from mixtruth.warehouse.benchmarks import Benchmark
from mixtruth.warehouse.report_data import StoredBenchmark

MAX_DRAWN_ENTRANTS = 40
MAX_COLUMNS = 18
NEAR_TIE_MARGIN = 0.01
"""A difference in Pearson correlation up to this is a tie, even if it is consistent."""
MAX_LOGS, MAX_LOG_LENGTH = 20, 3000


def build_benchmark_report(benchmark: StoredBenchmark, studies: Sequence[Section] = ()) -> Report:
    sections = [
        Section("Leaderboard", list(_build_leaderboard_blocks(benchmark))),
        Section("By cell type", list(_build_heat_map_blocks(benchmark.result, benchmark.tree))),
        Section("Predicted against measured", list(_build_scatter_blocks(benchmark))),
        *studies,
        Section(
            "Skipped and failed", list(_build_unfinished_run_blocks(benchmark.unfinished_runs))
        ),
        Section("Datasets", [_build_dataset_table(benchmark.datasets)]),
        _build_methods_section(benchmark, bool(studies)),
    ]
    title = f"Benchmark {benchmark.result.benchmark_id}"
    return Report(
        title, _build_summary(benchmark), [section for section in sections if section.blocks]
    )


def _build_summary(benchmark: StoredBenchmark) -> str:
    leaderboard = benchmark.result.leaderboard
    text = (
        f"{format_count((leaderboard['entrant'] != CONSENSUS).sum(), 'method')} on "
        f"{format_count(len(benchmark.datasets), 'dataset')} "
        f"({format_count(benchmark.datasets['n_samples'].sum(), 'sample')})."
    )
    if unfinished_count := len(leaderboard) - len(_select_entrants_with_results(benchmark)):
        text += f" {unfinished_count} of them gave no result."
    best, tied = leaderboard.iloc[0], leaderboard["entrant"][_find_ties(leaderboard)]
    if pd.isna(best["rank"]):
        return f"{text} None could be ranked."
    if len(tied) > 1:
        names = format_list(tied) if len(tied) <= 5 else format_count(len(tied), "method")
        return f"{text} Tied for first: {names}."
    leakage_warning = (
        "" if pd.isna(best["leakage"]) else " Its training shares a source with these data."
    )
    text += f" First is {best['entrant']}, with a mean Pearson of {best['pearson']:.3f}."
    return text + leakage_warning


def _find_ties(leaderboard: pd.DataFrame) -> pd.Series:
    """Return which entrants tie for first, by Bayes factor or within `NEAR_TIE_MARGIN`."""
    pearson = leaderboard["pearson"].where(leaderboard["rank"].notna())
    is_near = pearson >= pearson.max() - NEAR_TIE_MARGIN
    is_leading = leaderboard["tied"].eq(True).fillna(False).astype(bool) | is_near
    return is_leading & (is_leading.sum() > 1)


def _list_near_ties(scores: pd.DataFrame, cell_type: str, best: str) -> str:
    """Name the entrants whose mean Pearson is near that of `best`, on the datasets of `best`."""
    pearson = scores[scores["cell_type"] == cell_type].pivot_table("pearson", "dataset", "entrant")
    if best not in pearson:
        return ""
    means = pearson.dropna(subset=best).mean(skipna=False)
    return ", ".join(means.index[means >= means[best] - NEAR_TIE_MARGIN].drop(best))


def _select_entrants_with_results(benchmark: StoredBenchmark) -> pd.DataFrame:
    """Return the leaderboard without the entrants that finished on no dataset."""
    leaderboard, counts = (
        benchmark.result.leaderboard,
        benchmark.unfinished_runs["entrant"].value_counts(),
    )
    return leaderboard[
        ~leaderboard["entrant"].isin(counts.index[counts == len(benchmark.datasets)])
    ]


def _build_leaderboard_blocks(benchmark: StoredBenchmark) -> Iterator[Block]:
    leaderboard = _select_entrants_with_results(benchmark).assign(tied=_find_ties)
    yield Bullets(
        [
            f"Possible data leakage, from training on a source of {datasets}: "
            f"{format_list(rows['entrant'])}."
            for datasets, rows in leaderboard.groupby("leakage", sort=False)
        ],
        "warning",
    )
    scored = leaderboard.dropna(subset="spearman")
    if len(scored):
        caption = "Correlation with the truth, averaged over cell types and then over datasets."
        if benchmark.draws:
            caption += (
                f" Violins show {benchmark.settings['n_bootstraps']:,} bootstrap resamples, and "
                "lines their 95% interval."
            )
        if len(scored) > MAX_DRAWN_ENTRANTS:
            caption += f" The figures show the first {MAX_DRAWN_ENTRANTS} methods."
        figure = figures.plot_leaderboard(scored.head(MAX_DRAWN_ENTRANTS), benchmark.draws)
        yield Plot("leaderboard", figure, caption)
    limits = zip(leaderboard["pearson_low"], leaderboard["pearson_high"], strict=True)
    table = pd.DataFrame(
        {
            "Rank": leaderboard["rank"].astype("Int64"),
            "Method": leaderboard["entrant"],
            "Pearson": leaderboard["pearson"],
            "95% interval": [
                None if pd.isna(low) else f"{low:.2f} to {high:.2f}" for low, high in limits
            ],
            "Spearman": leaderboard["spearman"],
            "RMSE": leaderboard["rmse"],
            "Bayes factor": leaderboard["bayes_factor"].map(
                _format_bayes_factor, na_action="ignore"
            ),
            "Note": leaderboard["note"].fillna(leaderboard["tied"].map({True: "tied", False: ""})),
        }
    )
    yield Table(
        table,
        "The Bayes factor is the ratio of the resamples won by the first method to those won by "
        f"this one. A factor up to {DECISIVE_BAYES_FACTOR:g}, or a Pearson within "
        f"{NEAR_TIE_MARGIN} of the highest, is a tie. Only fractions have an RMSE.",
        numbers=("95% interval", "Bayes factor"),
    )
    yield Bullets(benchmark.result.notes)


def _format_bayes_factor(value: float) -> str:
    return "\N{INFINITY}" if np.isinf(value) else f"{value:,.1f}"


def _build_heat_map_blocks(result: Benchmark, tree: CellTypeTree) -> Iterator[Block]:
    order = pd.Index(result.leaderboard["entrant"]).drop(CONSENSUS, errors="ignore")
    order = order[order.isin(result.scores.dropna(subset="pearson")["entrant"])]
    order = order[:MAX_DRAWN_ENTRANTS]
    scores = result.scores[result.scores["entrant"].isin(order)].dropna(subset="pearson")
    if scores.empty:
        return
    is_large = scores["n_samples"] >= MIN_RANKED_SAMPLES
    averaging_scope = (
        "datasets" if is_large.all() or not is_large.any() else "all but the smallest datasets"
    )
    scores = scores[is_large] if is_large.any() else scores
    is_main = scores["cell_type"].isin(_sort_types_by_priority(scores)[:MAX_COLUMNS])
    main_scores = scores[is_main]
    yield Plot(
        "pearson_by_type",
        plot_correlation_map(
            pivot_by_type(main_scores, "entrant", "pearson", tree).reindex(order), "Pearson"
        ),
        f"Pearson correlation for each cell type, averaged over {averaging_scope}. "
        "Grey is not estimated.",
    )
    if main_scores["rmse"].notna().any():
        errors = pivot_by_type(main_scores.dropna(subset="rmse"), "entrant", "rmse", tree)
        errors = errors.loc[order[order.isin(errors.index)]]
        norm = Normalize(0, max(0.1, errors.max(axis=None)))
        texts = errors.map(lambda error: f"{error:.3f}".removeprefix("0"))
        yield Plot(
            "rmse_by_type",
            plot_heat_map(errors, "RMSE", colours="Oranges", norm=norm, texts=texts),
            "Root mean squared error of the methods that give fractions. Lower is better.",
        )
    ranked = scores[scores["ranked"]]
    if ranked["dataset"].nunique() > 1:
        means = ranked.pivot_table("pearson", "entrant", "dataset")
        yield Plot(
            "pearson_by_dataset",
            plot_correlation_map(means.loc[order[order.isin(means.index)]], "Pearson"),
            "Pearson correlation in each dataset, averaged over the ranked cell types.",
        )
    if not is_main.all():
        means = pivot_by_type(scores[~is_main], "entrant", "pearson", tree).reindex(order)
        caption = "Pearson correlation for the remaining cell types."
        plot = Plot("pearson_by_other_type", plot_correlation_map(means, "Pearson"), caption)
        yield Section("Other cell types", [plot])
    if len(best := result.best_by_type):
        table = best.assign(cell_type=best["cell_type"].map(tree.get_label))
        table.columns = ["Cell type", "Best method", "Pearson", "Datasets"]
        table[f"Tied (within {NEAR_TIE_MARGIN})"] = [
            _list_near_ties(scores, row.cell_type, row.entrant) for row in best.itertuples()
        ]
        yield Section("The best method for each cell type", [Table(table)])


def _sort_types_by_priority(scores: pd.DataFrame) -> list[str]:
    """Return the ranked types, then the Challenge's, then the others by score count."""
    ranked = scores["cell_type"][scores["ranked"]]
    scored_types = scores["cell_type"].value_counts().index
    preferred = dict.fromkeys([*ranked, *cell_types.COARSE, *cell_types.FINE, *scored_types])
    return [name for name in preferred if name in scored_types]


def _build_scatter_blocks(benchmark: StoredBenchmark) -> Iterator[Block]:
    is_first = True
    for dataset, estimates in benchmark.estimates.items():
        scores = benchmark.result.scores.dropna(subset="pearson")
        scores = scores[(scores["dataset"] == dataset.name) & scores["entrant"].isin(estimates)]
        if scores.empty or (truth := dataset.truth) is None:
            continue
        panel_count = max(figures.PANELS_PER_ROW, scores["cell_type"][scores["ranked"]].nunique())
        types = sort_in_tree_order(
            _sort_types_by_priority(scores)[: min(panel_count, MAX_COLUMNS)], dataset.tree
        )
        is_absolute = truth.kind != "relative"
        figure = figures.plot_predicted_against_measured(
            {
                name: apply_substitutions(estimate.values, estimate.kind, truth, dataset.tissue)
                for name, estimate in estimates.items()
                if name in set(scores["entrant"])
            },
            truth.fractions[types],
            scores.set_index(["entrant", "cell_type"])["pearson"].to_dict(),
            [
                name
                for name, estimate in estimates.items()
                if is_absolute and estimate.kind == "fraction"
            ],
            dataset.tree,
        )
        caption = (
            f"The top-ranked methods in {dataset.name}. Each point is a sample, and the number is "
            "the Pearson correlation. Every panel has its own y scale; for fractions, the line "
            "is the identity."
        )
        if len(truth.fractions) >= figures.MAX_POINTS:
            caption += f" At most {figures.MAX_POINTS} evenly spaced samples are drawn."
        plot = Plot(f"predicted/{dataset.name}", figure, caption)
        yield plot if is_first else Section(dataset.name, [plot])
        is_first = False


def _build_unfinished_run_blocks(unfinished_runs: pd.DataFrame) -> Iterator[Block]:
    if unfinished_runs.empty:
        return
    grouped = unfinished_runs.groupby(["entrant", "status", "reason"], sort=False, as_index=False)
    table = grouped.agg({"dataset": ", ".join})[["entrant", "dataset", "status", "reason"]]
    yield Table(table.set_axis(["Method", "Datasets", "Status", "Reason"], axis="columns"))
    runs_with_logs = unfinished_runs[unfinished_runs["log"].fillna("") != ""].drop_duplicates(
        "entrant"
    )
    for row in runs_with_logs.head(MAX_LOGS).itertuples():
        title = f"The end of the log of {row.entrant} on {row.dataset}"
        yield Section(title, [Log(row.log[-MAX_LOG_LENGTH:])])


def _build_dataset_table(datasets: pd.DataFrame) -> Table:
    truth = {"cells": "shares of cells", "mrna": "shares of mRNA", "relative": "relative"}
    table = datasets.drop(columns="dataset_id").assign(
        platform=datasets["platform"].replace("rnaseq", "RNA-seq"),
        truth_kind=datasets["truth_kind"].map(truth),
    )
    return Table(
        table.set_axis(["Dataset", "Samples", "Genes", "Platform", "Truth", "Origin"], axis=1)
    )


def _build_methods_section(benchmark: StoredBenchmark, has_studies: bool) -> Section:
    citations, settings = Citations(), benchmark.settings
    leaderboard = _select_entrants_with_results(benchmark)
    leaderboard = leaderboard[leaderboard["entrant"] != CONSENSUS]
    methods = format_list(
        citations.describe_method(method, reference, _collect_option_values(rows["options"]))
        for (method, reference), rows in leaderboard.groupby(["method", "reference"], sort=False)
    )
    return citations.build_section(
        f"With mixtruth {settings['code_version']}, we ran {methods} on "
        f"{format_list(benchmark.datasets['dataset'])}.",
        "Published algorithms were run in mixtruth's own implementations.",
        f"As in the DREAM Tumor Deconvolution Challenge {citations.cite(CHALLENGE)}, estimates "
        "were correlated with the truth across samples for each dataset and cell type, and "
        "averaged over cell types and then over datasets.",
        f"Intervals and ties come from {settings['n_bootstraps']:,} bootstrap resamples (seed "
        f"{settings['seed']}) that all methods shared. Methods within a Bayes factor of "
        f"{DECISIVE_BAYES_FACTOR:g} of the best were tied, and ordered by Spearman correlation."
        if settings["n_bootstraps"]
        else "",
        "The further studies also follow the Challenge." if has_studies else "",
    )


def _collect_option_values(options: pd.Series) -> dict[str, str]:
    """Return the distinct values of each option among one method's entrants."""
    values: dict[str, dict[str, None]] = {}
    for text in options:
        for key, value in json.loads(text).items():
            values.setdefault(key, {})[str(value)] = None
    return {key: " or ".join(option_values) for key, option_values in values.items()}
