"""Reproduction of the Challenge's published results from its published inputs."""

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.scoring.comparators import translate_output
from mixtruth.scoring.context import fit_dataset_effects, select_comparable_scores
from mixtruth.scoring.detection import find_detection_limit, run_spike_tests
from mixtruth.scoring.metrics import METRICS
from mixtruth.scoring.spillover import compute_spillover, scale_estimates
from mixtruth.scoring.within_sample import compute_sample_scores, fit_tie_model, summarise_scores

COLUMN_NAMES = {
    "method.name": "entrant",
    "dataset.name": "dataset",
    "sample.id": "sample",
    "cell.type": "cell_type",
    "distribution.type": "distribution",
    "subchallenge": "level",
    "level": "spike_level",
}


@pytest.fixture
def read_check(shared):
    def read_table(name):
        path = shared / "dream/checks" / name
        rows = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, sep="\t")
        rows = rows.rename(columns=COLUMN_NAMES)
        if "cell_type" in rows:
            rows["cell_type"] = rows["cell_type"].map(DEFAULT_TREE.require_cell_type)
        return rows

    return read_table


def assert_tables_close(actual, expected, keys, columns):
    actual, expected = (t.set_index(keys)[list(columns)].sort_index() for t in (actual, expected))
    assert list(actual.index) == list(expected.index)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def test_translated_cibersortx_output_matches_published_predictions(read_check):
    raw = read_check("dataset_scores/input_cibersortx_raw.tsv").set_index(["dataset", "sample"])
    lm22 = raw.columns.drop(["CD10", "CD31", "CD45", "EPCAM"])
    mapping = read_check("../translation/comparators.tsv").query("method == 'CIBERSORTx'")
    for level, expected in read_check("dataset_scores/input.tsv").groupby("level"):
        sums = mapping[mapping["level"] == level].groupby("cell_type")["source_type"].agg(list)
        wide = translate_output(raw, sums.to_dict(), within={"CD45": lm22})
        actual = wide.rename_axis(columns="cell_type").stack().rename("prediction").reset_index()
        keys = ["dataset", "sample", "cell_type"]
        assert_tables_close(actual.merge(expected[keys]), expected, keys, ["prediction"])


def test_within_sample_scores_match_published_values(read_check):
    def prefix_sample_names(rows):
        return rows.assign(sample=rows["dataset"] + rows["sample"])

    wide = prefix_sample_names(read_check("within_sample_scores/input.tsv")).pivot(
        index="sample", columns="cell_type"
    )
    actual = compute_sample_scores({"csx": wide["prediction"]}, wide["measured"].astype(float))
    expected = prefix_sample_names(read_check("within_sample_scores/expected.tsv"))
    assert_tables_close(actual, expected, ["sample"], ["pearson", "rmse"])
    # Four published values ranked tied fractions by their rounding error.
    reproducible = expected[expected["spearman_closes"]]
    assert len(reproducible) == 152
    assert_tables_close(
        actual.merge(reproducible[["sample"]]), reproducible, ["sample"], ["spearman"]
    )


def test_tie_model_matches_published_values(read_check):
    scores = read_check("within_sample_ties/input.parquet")
    summaries = scores.groupby(["round", "level"]).apply(
        lambda group: pd.DataFrame({metric: summarise_scores(group, metric) for metric in METRICS}),
    )
    expected = read_check("within_sample_ties/expected_summary.tsv")
    assert_tables_close(summaries.reset_index(), expected, ["round", "level", "entrant"], METRICS)

    keys = ["round", "level", "metric"]
    fits = pd.concat(
        fit_tie_model(scores.merge(eligible), key[2]).assign(**dict(zip(keys, key, strict=True)))
        for key, eligible in read_check("within_sample_ties/input_eligible.tsv").groupby(keys)
    )
    expected = read_check("within_sample_ties/expected_lm.tsv").rename(
        columns={"estimate": "difference"}
    )
    columns = ["median", "difference", "std_error", "t", "p"]
    assert_tables_close(fits[~fits["best"]], expected, [*keys, "entrant"], columns)
    expected = read_check("within_sample_ties/expected_f.tsv").rename(
        columns={"F": "f", "p": "f_p"}
    )
    assert_tables_close(fits[fits["best"]], expected, keys, ["f", "f_p"])
    fits = fits.groupby(keys)
    for row in read_check("within_sample_ties/expected_ties.tsv").fillna("").itertuples():
        fit = fits.get_group((row.round, row.level, row.metric))
        assert fit["entrant"].iloc[0] == row.best
        assert set(fit["entrant"][fit["tied"]]) == set(row.ties.split(", ")) - {""}


def test_spillover_matches_published_values(read_check):
    purified = read_check("../truth/purified_samples.tsv").set_index("sample")["fine"]
    purified = purified.map(lambda name: DEFAULT_TREE.find_cell_type(name) or "cancer")
    levels = pd.concat(
        compute_spillover(
            scale_estimates(
                group.pivot(index="sample", columns="cell_type", values="prediction"), purified
            )
        )
        for _, group in read_check("spillover/input.tsv").groupby("level")
    )
    actual = levels.groupby("cell_type", as_index=False).mean()
    assert_tables_close(actual, read_check("spillover/expected.tsv"), ["cell_type"], ["spillover"])


def test_detection_limits_match_published_values(read_check):
    keys = ["level", "distribution", "cell_type"]
    tests = {
        key: run_spike_tests(group["prediction"].to_numpy(), group["measured"].to_numpy())
        for key, group in read_check("lod/input.parquet").groupby(keys)
    }
    limits = pd.DataFrame(
        [(*key, 100 * find_detection_limit(table)) for key, table in tests.items()],
        columns=[*keys, "lod_percent"],
    )
    assert_tables_close(limits, read_check("lod/expected.tsv"), keys, ["lod_percent"])
    actual = pd.concat(tests, names=keys).reset_index().query("spike_level > 0")
    expected = read_check("lod/reference_pvalues.tsv")
    rounded = (table.round({"spike_level": 6}) for table in (actual, expected))
    assert_tables_close(*rounded, [*keys, "spike_level"], ["p"])


def test_dataset_effects_match_published_values(read_check):
    effects, anova = fit_dataset_effects(
        select_comparable_scores(read_check("healthy_vs_cancer/input.tsv"))
    )
    names = {"estimate": "mean", "ci_low": "low", "ci_high": "high"}
    expected = read_check("healthy_vs_cancer/expected.tsv").rename(columns=names)
    assert_tables_close(effects, expected, ["cell_type", "dataset"], expected.columns[2:])
    expected = read_check("healthy_vs_cancer/expected_f.tsv").rename(columns={"F": "f"})
    assert_tables_close(anova, expected, ["cell_type"], ["f", "df", "p"])
