"""The report sections of `compare`, `associate` and `survival`."""

import re

import numpy as np
import pandas as pd
import pytest

import mixtruth
from tests.assertions import raises_code

OPTIONS = {"method": "epic:builtin", "types": ["nk", "monocyte"]}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Two cohorts of 12 patients with two visits. NK cells rise on the drug."""
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("analyses"))
    rng = np.random.default_rng(0)
    for name in ("first", "second"):
        samples = pd.DataFrame(
            {
                "patient": np.arange(12).repeat(2),
                "visit": ["Pre", "On"] * 12,
                "arm": np.repeat(["placebo", "<drug>"], 12),
                "months": rng.permutation(np.arange(1, 36, 3)).repeat(2),
                "status": np.repeat(["Dead", "Dead", "Alive"] * 4, 2),
            },
            pd.Index([f"s{index}" for index in range(24)], name="sample"),
        )
        types = ["naive_b", "nk", "monocyte"]
        fractions = pd.DataFrame(rng.dirichlet([90] * 3, 24), samples.index, types)
        fractions.loc[samples.eval("visit == 'On' and arm == '<drug>'")] += [0, 0.2, -0.2]
        mixtures = workspace.simulate(f"{name}_mixed", design="table", fractions=fractions)
        workspace.add_dataset(name, mixtures.expression(), samples=samples, unit="tpm")
    return workspace


def list_texts(axes):
    return [text.get_text() for text in axes.texts]


def test_pooled_forest_plot_has_each_dataset_and_heterogeneity(workspace, parse_page):
    analysis = workspace.compare(["first", "second"], "arm", time="visit", **OPTIONS)
    report = mixtruth.report(analysis)
    axes = report.figures["differences/<drug>/placebo/Pre to On"].axes[0]
    labels = [label.get_text() for label in axes.get_yticklabels()]
    start = labels.index("NK cells")
    assert labels[start + 1 : start + 4] == ["first", "second", "pooled"]
    pooled = analysis.table.query("dataset == 'pooled'").sort_values("p")
    np.testing.assert_allclose(axes.collections[2].get_offsets()[:, 0], pooled["difference"])
    row = pooled.iloc[0]
    assert f"{row['i_squared']:.0%}, p = {row['heterogeneity_p']:.2g}" in list_texts(axes)
    assert "groups/second/Pre to On" in report.figures
    page = parse_page(report.html)
    assert {"Reliability", "Holds as log ratio", "Confirmed by"} <= set(page.texts)
    assert "drug" not in page.tags


def test_numbers_at_risk_count_the_subjects(workspace, cli, tmp_path):
    path = tmp_path / "survival.html"
    arguments = ["--time", "months", "--event", "status", "--method", "epic:builtin"]
    arguments += ["--types", "nk", "--workspace", workspace.path, "--report", path]
    assert cli("survival", "first", *arguments).code == 0
    [logged] = workspace.path.rglob("kaplan_meier.svg")
    assert logged.with_name("report.html").read_bytes() == path.read_bytes()
    assert "Proportional hazards" in path.read_text(encoding="utf-8")

    analysis = workspace.survival("first", "months", "status", method="epic:builtin", types=["nk"])
    axes = mixtruth.report(analysis).figures["kaplan_meier"].axes[0]
    months = workspace.get_dataset("first").samples["months"].astype(int).to_numpy()[::2]
    is_high = (analysis.values["nk"] > analysis.values["nk"].median()).to_numpy()
    expected = [str((months[x] >= t).sum()) for x in (~is_high, is_high) for t in axes.get_xticks()]
    assert list_texts(axes) == [*expected, "at risk"]


def test_dataset_report_shows_stored_analyses_and_equals_compare(workspace, parse_page):
    workspace.associate("second", "months", **OPTIONS)
    report = workspace.report("second", methods="epic:builtin", by="visit", types=OPTIONS["types"])
    comparison = workspace.compare("second", "visit", **OPTIONS)
    assert report.summary.startswith(comparison.summary)
    assert {"Comparison by visit", "Association with months"} <= {x.title for x in report.sections}
    assert len(report.figures["scatter"].axes[0].collections[0].get_offsets()) == 12

    dot_plot, strongest = report.figures["groups"], comparison.table.nsmallest(1, "p").iloc[0]
    assert list_texts(dot_plot.axes[0]) == [f"p = {strongest['p_adjusted']:.2g}"]
    assert len(dot_plot.axes[0].collections[0].get_segments()) == 12
    assert [x.get_text() for x in dot_plot.legends[0].texts] == ["Pre (n = 12)", "On (n = 12)"]
    for name in ("composition/epic:builtin", "heat_map/epic:builtin"):
        assert [x.get_text() for x in report.figures[name].legends[0].texts] == ["Pre", "On"]
    numbers = list(map(int, re.findall(r"Figure (\d+)\.", parse_page(report.html).text)))
    assert numbers == list(range(1, len(numbers) + 1))


def test_report_path_is_validated_before_the_analysis(workspace, tmp_path):
    with raises_code("invalid_report_path"):
        workspace.compare("first", "arm", report=tmp_path / "table.tsv")


def test_cli_report_takes_types(workspace, cli, parse_page, tmp_path):
    arguments = ["--method", "epic:builtin", "--types", "NK cells", "--workspace", workspace.path]
    assert cli("report", "first_mixed", *arguments, "--out", tmp_path / "nk.html").code == 0
    text = parse_page((tmp_path / "nk.html").read_text(encoding="utf-8")).text
    assert "NK cells" in text
    assert "B cells" not in text.partition("Genes found")[0]
