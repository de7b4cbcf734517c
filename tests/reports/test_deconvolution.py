from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.notes import Note
from mixtruth.core.translation import roll_up
from mixtruth.reports import reliability
from mixtruth.reports.citations import Citations
from mixtruth.reports.methods_text import describe_estimates
from mixtruth.reports.page import Table
from tests.assertions import raises_code

NAMES = ["001", "NA", "1e5", "=A1", "<b>", "O'Neil", r"$\oops{$", "样本", "{{ 7 * 7 }}"]
TYPES = ["naive_b", "memory_b", "cd4_t", "cd8_t", "nk", "plasma", "cancer"]


def make_estimate(samples, method="quantiseq", measure="cell fraction"):
    shares = np.random.default_rng(0).dirichlet(np.ones(len(TYPES)), len(samples))
    values = roll_up(pd.DataFrame(shares, samples, TYPES))
    details = pd.DataFrame({"flag": ["poor <i>fit</i>", *[""] * (len(samples) - 1)]}, samples)
    coverage = pd.DataFrame({"wanted": [10, 10], "found": [10, 3]}, ["b", "nk"])
    notes = (Note("example", "info", "Undid log2(x + 1)."),)
    return mixtruth.Estimate(values, measure, method, "published", details, coverage, notes=notes)


def test_page_is_self_contained_and_escapes_names(parse_page, tmp_path):
    estimates = [make_estimate(NAMES), make_estimate(NAMES[::-1], "xcell", "score")]
    with matplotlib.rc_context({"text.usetex": True}):
        report = mixtruth.report(estimates, name="<script>", out=tmp_path / "page.html")
        assert matplotlib.rcParams["text.usetex"]
    page = parse_page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert set(NAMES) <= set(page.texts)
    assert set(NAMES) <= page.figure_texts
    assert page.tags.isdisjoint({"b", "i", "script", "link"})
    assert all(url.startswith(("#", "data:")) for url in page.urls)
    assert page.text.count("Undid log2(x + 1).") == 1
    assert "quantiseq flags 1 sample ('001'): poor <i>fit</i>" in page.text
    assert "doi:10.1186/s13059-017-1349-1" in page.text
    assert "composition/xcell" not in report.figures, "scores must not be stacked"
    pair = pd.concat([e.values["b"] for e in estimates], axis=1).corr("spearman").iloc[0, 1]
    assert report.figures["agreement"].axes[0].texts[0].get_text() == f"{pair:.2f}"


def test_composition_stacks_disjoint_types():
    figure = mixtruth.report(make_estimate(NAMES)).figures["composition/quantiseq"]
    labels = {text.get_text() for text in figure.legends[0].texts}
    assert labels == {
        *("B cells", "plasma cells", "CD4 T cells", "CD8 T cells", "NK cells", "cancer cells")
    }
    assert figure.axes[0].get_ylim() == pytest.approx((0, 1))


@pytest.mark.parametrize("sample_count", [1, 10_000])
def test_page_size_is_bounded_for_any_sample_count(sample_count):
    assert (
        len(mixtruth.report(make_estimate([f"s{i}" for i in range(sample_count)])).html) < 1_000_000
    )


def test_cohort_accuracy_is_specific_to_the_reference():
    published = make_estimate(NAMES)
    accuracy = reliability.get_cohort_accuracy(published)
    assert "b" in accuracy.index
    assert set(accuracy.index) <= set(published.values)
    assert (accuracy["lowest"] <= accuracy["pearson"]).all()
    assert reliability.get_cohort_accuracy(replace(published, reference="mine.tsv")).empty


def test_figure_names_cannot_escape_the_output_directory(tmp_path):
    own_estimate = replace(make_estimate(NAMES[:2], "../../x"), reference="own")
    mixtruth.report(own_estimate).save_figures(tmp_path / "figures")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.parent.name for path in files] == ["figures"] * 2
    assert all(path.read_bytes().startswith(b"%PDF") for path in files)


def test_rejects_mismatched_samples_and_non_html_path(tmp_path):
    with raises_code("sample_mismatch"):
        mixtruth.report([make_estimate(NAMES), make_estimate(NAMES[1:])])
    with raises_code("invalid_report_path", "expression.tsv"):
        mixtruth.report(make_estimate(NAMES), out=tmp_path / "expression.tsv")


def test_expression_file_report_needs_no_workspace(cli, shared, parse_page, tmp_path):
    file = shared / "data/cohorts/racle_melanoma/expression.parquet"
    methods = ["--method", "epic:builtin", "--method", "command:false"]
    out = tmp_path / "page.html"
    result = cli("report", file, *methods, "--workspace", tmp_path / "none", "--out", out)
    assert (result.code, result.out) == (0, f"{out}\n")
    assert "false gave no result: Exited with status 1." in result.err
    assert "4 samples, estimated by epic:builtin." in parse_page(out.read_text()).text
    assert list(tmp_path.iterdir()) == [out]


def test_composition_uses_the_tree_of_the_estimate():
    tree = DEFAULT_TREE.extend([CellType("my_nk", "My NK cells", "nk"), CellType("x", "X cells")])
    values = pd.DataFrame({"nk": 0.5, "my_nk": 0.25, "x": 0.5}, NAMES)
    report = mixtruth.report(replace(make_estimate(NAMES), values=values, tree=tree))
    legend = report.figures["composition/quantiseq"].legends[0]
    assert {text.get_text() for text in legend.texts} == {"NK cells", "X cells"}


def test_values_show_intervals_and_detection_limits(parse_page):
    estimate = make_estimate(NAMES)
    details = pd.DataFrame({"nk_low": 0.0, "nk_high": 0.41, "nk_limit": 0.1}, NAMES)
    estimate = replace(estimate, values=estimate.values.assign(nk=0.096), details=details)
    report = mixtruth.report(estimate, types=["nk", "b"])
    page = parse_page(report.html)
    assert "0.096*\n0.000\N{EN DASH}0.410" in page.texts
    assert "CD8 T cells" not in page.text
    assert [axes.get_title() for axes in report.figures["intervals/quantiseq"].axes] == ["NK cells"]


def test_immune_composition_omits_other_cells():
    estimate = make_estimate(NAMES)
    figure = mixtruth.report(estimate).figures["immune_composition/quantiseq"]
    assert "cancer cells" not in {text.get_text() for text in figure.legends[0].texts}
    top_layer = figure.axes[0].collections[4].get_paths()[0].vertices
    assert top_layer[:, 1].max() == pytest.approx(1)


def test_wide_table_is_printed_in_parts_that_repeat_the_first_column():
    parts = Table(pd.DataFrame(np.ones((2, 40)))).printed_parts
    assert len(parts) > 1
    assert all(part[0] == 0 for part in parts)
    assert [index for part in parts for index in part[1:]] == list(range(1, 40))


def test_flagged_sample_does_not_set_the_limits_of_interval_panels():
    estimate = make_estimate(NAMES)
    details = estimate.details.assign(nk_low=0.0, nk_high=[1.0, *[0.1] * (len(NAMES) - 1)])
    estimate = replace(estimate, values=estimate.values.assign(nk=0.05), details=details)
    figure = mixtruth.report(estimate, types=["nk"]).figures["intervals/quantiseq"]
    assert 0.1 <= figure.axes[0].get_ylim()[1] < 0.2


@pytest.mark.parametrize(
    ("measure", "expected"), [("cell fraction", True), ("mRNA fraction", False)]
)
def test_methods_paragraph_states_the_calibration_of_cell_fractions(measure, expected):
    estimate = replace(make_estimate(NAMES, "mixtruth", measure), reference="builtin")
    assert ("TCGA" in describe_estimates({"cohort": [estimate]}, ["1"], Citations())) == expected
