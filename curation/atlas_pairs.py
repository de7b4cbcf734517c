"""Score every method, trained on an atlas, in real cohorts that are independent of that atlas.

    python curation/atlas_pairs.py --data ../shared/data [--method NAME]...

Scores are means over cell types, then cohorts, then pairs. The script also fits the scale of the
model's intervals, and counts its flags in matching and in foreign tissue.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.recording import record_tables
from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.input_options import InputOptions
from mixtruth.core.purified import Profiles
from mixtruth.core.translation import translate
from mixtruth.io.expression.reader import read_expression
from mixtruth.methods.mixtruth import atlas_estimator, uncertainty
from mixtruth.methods.registry import get_method, list_methods
from mixtruth.profiles.pooling import select_samples
from mixtruth.profiles.reader import read_purified
from mixtruth.references.reference import Reference

NNLS_MARKER_COUNT = 50
ISLETS, RETINA = "tissues/cohorts/segerstolpe_islets", "tissues/cohorts/guo_retina"
BLOOD = [f"cohorts/{x}" for x in ("cmipb2020_pbmc", "cmipb2022_pbmc", "hoek_pbmc", "monaco_pbmc")]
RNA_MIXTURES = "tissues/cohorts/rat_brain_mixtures"
# These sums of other measured types would count the same errors twice.
UNSCORED_TYPES = ("leukocyte", "lymphocyte")


@dataclass(frozen=True)
class Pair:
    atlas: str
    cohorts: Sequence[str]
    foreign_cohorts: Sequence[str] = ()


PAIRS = (
    Pair("tissues/single_cell/baron_pancreas", [ISLETS], [RETINA, BLOOD[-1]]),
    Pair("tissues/single_cell/pancreas_three_studies", [ISLETS], [RETINA, BLOOD[-1]]),
    Pair("tissues/single_cell/lukowski_retina", [RETINA], [ISLETS, BLOOD[-1]]),
    Pair("mouse/purified/mouse_brain_zhang", [RNA_MIXTURES]),
    Pair("single_cell/zheng_pbmc", [*BLOOD, "cohorts/sdy420"], [ISLETS, RETINA]),
    Pair("single_cell/kim_lung", ["cancer/cohorts/vanderbilt_lung_pseudobulk"], [ISLETS, RETINA]),
)


def read_atlas(directory: Path) -> list[Profiles]:
    """Return one profile set per study."""
    if (path := directory / "cells.h5ad").exists():
        options = InputOptions(collects_cell_statistics=True)
        return [read_purified(directory.name, path, None, options)]
    atlas = read_purified("all", directory / "expression.parquet", directory / "samples.tsv")
    studies = atlas.samples.get("study", pd.Series("all", atlas.samples.index))
    is_labelled = atlas.samples["cell_type"].notna()
    parts = {
        x: select_samples(atlas, ((studies == x) & is_labelled).to_numpy()) for x in {*studies}
    }
    return [Profiles(name, x.expression, x.samples, x.tree) for name, x in parts.items()]


@cache
def read_cohort(data_directory: Path, name: str) -> tuple[Expression, pd.DataFrame]:
    """Return the expression, and the measured fractions as samples x types."""
    options = InputOptions(unit="counts" if name == RETINA else None)
    expression = read_expression(data_directory / name / "expression.parquet", options)
    truth = pd.read_csv(data_directory / name / "truth.tsv", sep="\t").pivot_table(
        "fraction", "sample", "cell_type", aggfunc="sum"
    )
    redundant_types = [*UNSCORED_TYPES, *(["t"] if "cd4_t" in truth else [])]
    truth = truth.loc[truth.index.intersection(expression.samples), truth.std() > 0]
    return expression, truth.drop(columns=redundant_types, errors="ignore")


def fit_nnls(expression: Expression, model: Reference) -> pd.DataFrame:
    """Return the non-negative least-squares fit on each type's best markers in `model`."""
    values = convert_expression(expression, "linear").to_frame().dropna()
    markers = model.tables["signature_markers"].groupby("cell_type").head(NNLS_MARKER_COUNT)
    signature = model.tables["signature"].loc[values.index.intersection(markers["gene"])]
    amounts = np.array([nnls(signature, x)[0] for x in values.loc[signature.index].to_numpy().T])
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return translate(
        pd.DataFrame(shares, values.columns, signature.columns), model.translation or {}
    )


def predict_pair(data_directory: Path, pair: Pair, methods: list[str]) -> Iterator[pd.DataFrame]:
    """Yield the predicted and measured values of each method and cohort."""
    studies, references = read_atlas(data_directory / pair.atlas), {}
    for method in methods:
        try:
            trained = mixtruth.train_references("atlas", studies, methods=[method], own_types=True)
        except NotApplicableError:
            continue
        references[method] = trained[method]
    model = references["mixtruth"]
    for cohort in (*pair.cohorts, *pair.foreign_cohorts):
        expression, truth = read_cohort(data_directory, cohort)
        flag_count = len(mixtruth.deconvolve(expression, reference=model).flags)
        kind = "matching" if cohort in pair.cohorts else "foreign"
        sample_count = len(expression.samples)
        print(f"{pair.atlas}, {kind} {cohort}: {flag_count} of {sample_count} flagged", flush=True)
        if cohort not in pair.cohorts:
            continue
        predictions = {"nnls": fit_nnls(expression, model)}
        for method, reference in references.items():
            options = get_method(method).mrna_options if cohort == RNA_MIXTURES else {}
            estimate = mixtruth.deconvolve(expression, method, reference=reference, **options)
            predictions[method] = estimate.values
        measured = truth[truth.columns.intersection(predictions["mixtruth"].columns)].stack()
        for method, values in predictions.items():
            table = pd.DataFrame({"measured": measured.dropna()})
            table["predicted"] = values.stack().reindex(table.index)
            table = table.rename_axis(["sample", "cell_type"]).reset_index().dropna()
            yield table.assign(pair=Path(pair.atlas).name, cohort=cohort, method=method)


def score_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return Pearson and RMSE by method and pair. A constant prediction has a Pearson of 0."""

    def score_type(table: pd.DataFrame) -> pd.Series:
        predicted, measured = table["predicted"], table["measured"]
        pearson = predicted.corr(measured) if predicted.nunique() > 1 else 0
        return pd.Series({"pearson": pearson, "rmse": ((predicted - measured) ** 2).mean() ** 0.5})

    keys = ["method", "pair", "cohort"]
    scores = predictions.groupby([*keys, "cell_type"]).apply(score_type)
    return scores.groupby(keys).mean().groupby(keys[:2]).mean()


def calibrate_intervals(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each pair's coverage as shipped, and with the scale fitted to the other pairs."""
    table = predictions[predictions["method"] == "mixtruth"]
    predicted, measured = table["predicted"].to_numpy(), table["measured"].to_numpy()
    errors = uncertainty.transform_arcsine(predicted) - uncertainty.transform_arcsine(measured)
    ratios = np.abs(errors) / atlas_estimator.compute_error_shape(predicted)
    weights = 1 / table.groupby("pair")["pair"].transform("size").to_numpy()

    def fit_scale(mask: np.ndarray) -> float:
        return float(
            np.quantile(
                ratios[mask], uncertainty.COVERAGE, weights=weights[mask], method="inverted_cdf"
            )
        )

    print(f"Interval scale on all pairs: {fit_scale(weights > 0):.3f}")
    masks = {pair: (table["pair"] == pair).to_numpy() for pair in table["pair"].unique()}
    coverage = {
        pair: [np.mean(ratios[x] <= y) for y in (atlas_estimator.INTERVAL_SCALE, fit_scale(~x))]
        for pair, x in masks.items()
    }
    return pd.DataFrame(coverage, ["shipped", "held_out"])


def main(argv: Sequence[str] | None = None) -> None:
    paths = [x for pair in PAIRS for x in (pair.atlas, *pair.cohorts)]
    parser = build_parser(__doc__, paths)
    parser.add_argument("--data", type=Path, required=True, help="The directory of public sets.")
    parser.add_argument("--method", action="append", help="Repeatable. Default: all trainable.")
    parser.add_argument("--workspace")
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, paths)
    names = arguments.method or [x.name for x in list_methods() if x.train_reference]
    methods = list(dict.fromkeys(["mixtruth", *names]))
    tables = [table for pair in PAIRS for table in predict_pair(arguments.data, pair, methods)]
    predictions = pd.concat(tables, ignore_index=True)
    scores = score_predictions(predictions)
    by_pair = {metric: scores[metric].unstack() for metric in scores}
    summaries = {metric: x.assign(mean=x.mean(axis=1)) for metric, x in by_pair.items()}
    summaries["coverage"] = calibrate_intervals(predictions)
    for title, table in summaries.items():
        print(title, table.round(3).to_string(), sep="\n")
    values = {
        (f"{method}:{pair}", Path(cohort).name): table.pivot_table(
            "predicted", "sample", "cell_type"
        )
        for (method, pair, cohort), table in predictions.groupby(["method", "pair", "cohort"])
    }
    workspace = mixtruth.Workspace(arguments.workspace)
    record_tables(workspace, "atlas pairs", summaries, {"methods": ", ".join(methods)}, values)


if __name__ == "__main__":
    main()
