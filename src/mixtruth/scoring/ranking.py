"""The leaderboard: hierarchical scores, paired bootstraps, Bayes factors and the tie-break."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError
from mixtruth.core.estimates import Kind
from mixtruth.core.notes import Note
from mixtruth.core.truth import Truth
from mixtruth.scoring.metrics import METRICS, RunningMean
from mixtruth.scoring.pairs import CONSENSUS, ScoredPair, score_dataset
from mixtruth.scoring.scope import (
    MIN_RANKED_SAMPLES,
    RankingScope,
    select_ranking_scope,
    select_shared_pairs,
)
from mixtruth.scoring.uncertainty import (
    DECISIVE_BAYES_FACTOR,
    compute_bayes_factor,
    compute_interval,
    compute_nanmean,
)

MAX_BOOTSTRAPS = 100_000
WEAK_PEARSON = 0.3


@dataclass(frozen=True, eq=False)
class Ranking:
    """The scores and ranks of the entrants.

    Attributes
    ----------
    scores
        One row per entrant, dataset and cell type; `ranked` is true if it contributes to a rank.
    draws
        One array of resampled values per score and metric. Overall scores have no dataset or cell
        type. An index denotes the same resample in every array; NaN means constant truth.
    leaderboard
        One row per entrant, best first. `bayes_factor` compares the top entrant with this one.
    best_by_type
        One row per cell type: the entrant with the highest mean Pearson over `n_datasets`.
    notes
        The pairs that were ranked, those that were not, and ties.
    """

    scores: pd.DataFrame
    draws: pd.DataFrame
    leaderboard: pd.DataFrame
    best_by_type: pd.DataFrame
    notes: tuple[Note, ...]


def check_bootstrap_options(bootstraps: int, seed: int) -> None:
    if not 0 <= bootstraps <= MAX_BOOTSTRAPS:
        raise InputError(
            f"`bootstraps` must be from 0 to {MAX_BOOTSTRAPS:,}, not {bootstraps:,}.",
            code="invalid_bootstraps",
        )
    if not 0 <= seed < 2**63:
        raise InputError(f"`seed` must be from 0 to 2^63 - 1, not {seed}.", code="invalid_seed")


def rank_methods(
    predictions: Mapping[tuple[str, str], pd.DataFrame],
    truths: Mapping[str, Truth],
    *,
    kinds: Mapping[str, Kind],
    subjects: Mapping[str, pd.Series] | None = None,
    level: str | None = None,
    types: Sequence[str] | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
    consensus: bool = True,
    strict: bool = False,
    tree: CellTypeTree = DEFAULT_TREE,
) -> Ranking:
    """Score samples x cell types `predictions`, keyed by (entrant, dataset), and rank the entrants.

    Scores are averaged over cell types, then over datasets. By default the rank uses the pairs
    that the ranked entrants share. With `level`, an entrant requires every measured type of that
    level. With `types`, each entrant is averaged over those that it estimates. Every entrant in
    `kinds` is listed, even without predictions. `strict` rejects partly missing predictions.
    `tree`, extended by the trees of `truths`, resolves `types` and orders `best_by_type`.
    """
    level = None if level == "all" else level
    check_bootstrap_options(bootstraps, seed)
    entrants = sorted({*kinds, *(entrant for entrant, _ in predictions)})
    consensus = (
        consensus and CONSENSUS not in entrants and len({name for name, _ in predictions}) > 1
    )
    pairs, notes = [], []
    for dataset in sorted(truths):
        dataset_pairs, dataset_notes = score_dataset(
            dataset,
            {
                name: frame
                for (name, dataset_name), frame in predictions.items()
                if dataset_name == dataset
            },
            truths[dataset],
            kinds=kinds,
            subjects=(subjects or {}).get(dataset),
            bootstraps=bootstraps,
            seed=seed,
            consensus=consensus,
            strict=strict,
        )
        pairs += dataset_pairs
        notes += dataset_notes
        tree = tree.extend(truths[dataset].tree.values())

    scope = select_ranking_scope(pairs, entrants, level, types, tree=tree)
    listed_entrants = [*entrants, *([CONSENSUS] if consensus else [])]
    unranked_reasons = scope.unranked_reasons | (
        {CONSENSUS: "the mean rank of the methods; compare its Spearman"} if consensus else {}
    )
    scored_entrants = {
        *scope.scored_entrants,
        *([CONSENSUS] if consensus and scope.scored_entrants else []),
    }
    overall = _compute_overall_scores(scope.pairs, listed_entrants, bootstraps)
    overall[:, [entrant not in scored_entrants for entrant in listed_entrants]] = np.nan
    leaderboard = _build_leaderboard(listed_entrants, overall, unranked_reasons)
    leaderboard["n_pairs"] = [
        sum(name in pair.entrants for pair in scope.pairs) for name in leaderboard["entrant"]
    ]
    leaderboard["note"] = leaderboard["entrant"].map(unranked_reasons.get)
    best_by_type = _find_best_by_type(pairs, entrants, tree)
    return Ranking(
        scores=_build_score_table(pairs, scope, unranked_reasons),
        draws=_build_draw_table(pairs, listed_entrants, overall),
        leaderboard=leaderboard,
        best_by_type=best_by_type,
        notes=(*scope.notes, *_iterate_ranking_notes(leaderboard, best_by_type), *notes),
    )


def _compute_overall_scores(
    pairs: list[ScoredPair], entrants: list[str], bootstraps: int
) -> np.ndarray:
    """Return metrics x entrants x draws means over each dataset's types, then over datasets."""
    shape = (len(METRICS), len(entrants), bootstraps + 1)
    index_by_entrant = {entrant: index for index, entrant in enumerate(entrants)}
    overall = RunningMean(shape)
    for _, dataset_pairs in groupby(pairs, key=lambda pair: pair.dataset):
        dataset_mean = RunningMean(shape)
        for pair in dataset_pairs:
            dataset_mean.add(pair.scores, [index_by_entrant[entrant] for entrant in pair.entrants])
        overall.add(dataset_mean.compute_mean(), range(len(entrants)))
    return overall.compute_mean()


def _build_leaderboard(
    entrants: list[str], overall: np.ndarray, unranked_reasons: Mapping[str, str]
) -> pd.DataFrame:
    observed, draws = overall[:, :, 0], overall[:, :, 1:]
    means = compute_nanmean(draws, axis=2)
    ranked = [index for index, entrant in enumerate(entrants) if entrant not in unranked_reasons]
    bayes_factors = np.full((2, len(entrants)), np.nan)
    tied, is_leading = np.zeros((2, len(entrants)), dtype=bool)
    if ranked and draws.shape[2]:
        top_index = max(ranked, key=lambda index: means[0, index])
        for index in set(ranked) - {top_index}:
            bayes_factors[:, index] = [
                compute_bayes_factor(metric[top_index], metric[index]) for metric in draws[:2]
            ]
        is_leading = bayes_factors[0] <= DECISIVE_BAYES_FACTOR
        is_leading[top_index] = True
        tied = is_leading & (is_leading.sum() > 1)

    # Spearman orders the entrants that Pearson does not distinguish from the top entrant.
    ranked.sort(
        key=lambda i: (not is_leading[i], -observed[int(is_leading[i]), i], -observed[0, i])
    )
    unranked_indices = [
        i for i in np.argsort(-observed[0], kind="stable").tolist() if i not in ranked
    ]
    ranks = {index: rank for rank, index in enumerate(ranked, start=1)}
    columns = {
        "entrant": entrants,
        "rank": pd.array([ranks.get(index) for index in range(len(entrants))], dtype="Int64"),
    }
    central_columns: dict[str, np.ndarray] = {}
    for index, metric in enumerate(METRICS[:2]):
        low, median, high = compute_interval(draws[index])
        columns |= {metric: observed[index], f"{metric}_low": low, f"{metric}_high": high}
        central_columns |= {f"{metric}_mean": means[index], f"{metric}_median": median}
    columns |= {"rmse": observed[2], "bayes_factor": bayes_factors[0], "tied": tied}
    columns |= {"spearman_bayes_factor": bayes_factors[1], **central_columns}
    return pd.DataFrame(columns).iloc[ranked + unranked_indices].reset_index(drop=True)


def _iterate_ranking_notes(leaderboard: pd.DataFrame, best_by_type: pd.DataFrame) -> Iterator[Note]:
    if tied_entrants := ", ".join(leaderboard["entrant"][leaderboard["tied"]]):
        yield Note(
            "pearson_tie",
            "info",
            f"Pearson does not distinguish {tied_entrants} (Bayes factor at most "
            f"{DECISIVE_BAYES_FACTOR:g}), so Spearman orders them.",
        )
    if weak_types := ", ".join(best_by_type["cell_type"][best_by_type["pearson"] < WEAK_PEARSON]):
        yield Note(
            "weak_cell_types",
            "warning",
            f"No method is reliable for {weak_types}: the best Pearson is below {WEAK_PEARSON}.",
        )


def _build_score_table(
    pairs: list[ScoredPair], scope: RankingScope, unranked_reasons: Mapping[str, str]
) -> pd.DataFrame:
    ranked_pairs = set(scope.pairs)
    rows = [
        (name, pair.dataset, pair.cell_type, pair.n_samples)
        for pair in pairs
        for name in pair.entrants
    ]
    ranked = [
        pair in ranked_pairs and name not in unranked_reasons
        for pair in pairs
        for name in pair.entrants
    ]
    frame = pd.DataFrame(rows, columns=["entrant", "dataset", "cell_type", "n_samples"])
    observed = np.hstack([np.empty((3, 0)), *(pair.scores[:, :, 0] for pair in pairs)])
    limits = np.hstack(
        [np.empty((3, 0)), *(compute_interval(pair.scores[0, :, 1:]) for pair in pairs)]
    )
    return frame.assign(
        **dict(zip(METRICS, observed, strict=True)),
        pearson_low=limits[0],
        pearson_high=limits[2],
        ranked=np.array(ranked, dtype=bool),
    )


def _build_draw_table(
    pairs: list[ScoredPair], entrants: list[str], overall: np.ndarray
) -> pd.DataFrame:
    blocks: list[tuple[list[str], str | None, str | None, np.ndarray]] = []
    if overall.shape[2] > 1:
        blocks.append((entrants, None, None, overall))
        blocks += [(pair.entrants, pair.dataset, pair.cell_type, pair.scores) for pair in pairs]
    rows = [
        (names[column], dataset, cell_type, METRICS[metric], scores[metric, column, 1:])
        for names, dataset, cell_type, scores in blocks
        for column, metric in np.argwhere(~np.isnan(scores[:, :, 0].T)).tolist()
    ]
    return pd.DataFrame(rows, columns=["entrant", "dataset", "cell_type", "metric", "draws"])


def _find_best_by_type(
    pairs: list[ScoredPair], entrants: list[str], tree: CellTypeTree
) -> pd.DataFrame:
    """Rank each cell type separately, on the datasets that its entrants share."""
    pairs_by_type: dict[str, list[ScoredPair]] = {}
    for pair in pairs:
        if pair.entrants and pair.n_samples >= MIN_RANKED_SAMPLES:
            pairs_by_type.setdefault(pair.cell_type, []).append(pair)
    rows = []
    for cell_type in dict.fromkeys([*tree, *sorted(pairs_by_type)]):
        scope = (
            select_shared_pairs(pairs_by_type[cell_type], entrants)
            if cell_type in pairs_by_type
            else None
        )
        if scope and scope.scored_entrants:
            totals = {
                name: sum(pair.scores[0, pair.entrants.index(name), 0] for pair in scope.pairs)
                for name in scope.scored_entrants
            }
            best = max(totals, key=totals.__getitem__)
            rows.append((cell_type, best, totals[best] / len(scope.pairs), len(scope.pairs)))
    return pd.DataFrame(rows, columns=["cell_type", "entrant", "pearson", "n_datasets"])
