"""The studies on toy profiles with one marker per type, and methods with known errors."""

import io

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.estimates import Estimate
from mixtruth.core.notes import find_note
from mixtruth.tracking.client import open_mlflow
from mixtruth.workflows.runs.entrants import Entrant
from tests.assertions import get_codes, raises_code

TYPES = ["b", "cd4_t", "cd8_t", "nk", "neutrophil"]
MARKERS = ["CD19", "CD4", "CD8A", "NCAM1", "FCGR3B"]


def make_entrant(name, transform=lambda values: values, measure="cell fraction", sources=()):
    def estimate_fractions(expression, dataset, seed):
        values = (expression.to_frame().loc[MARKERS].T / 1e6).set_axis(TYPES, axis=1)
        empty = pd.DataFrame(index=values.index)
        return Estimate(transform(values), measure, name, "toy", empty, pd.DataFrame()), None

    return Entrant(name, name, "toy", estimate_fractions, name, sources=sources)


def make_noisy_entrant(name, scale, **options):
    rng = np.random.default_rng(list(name.encode()))
    return make_entrant(name, lambda values: values + rng.normal(0, scale, values.shape), **options)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("studies"))
    healthy = pd.DataFrame(np.eye(5) * 1e6, index=MARKERS, columns=TYPES)
    # In these tumours, CD4 T cells express the marker of NK cells.
    tumour = healthy.assign(cd4_t=healthy["cd4_t"] * 0.1 + healthy["nk"] * 0.9)
    for name, frame in {"toy": healthy, "tumour": tumour}.items():
        workspace.add_profiles(name, frame, platform="rnaseq", unit="tpm", scale="linear")
    return workspace


def test_specificity_identifies_confused_type(workspace):
    confused = make_entrant("confused", lambda v: v.assign(nk=v["nk"] + 0.4 * v["cd8_t"]))
    methods = [make_entrant("exact", sources=("toy",)), confused]
    study = workspace.study_specificity(methods, profiles="toy")
    spillover = study.summary.query("spillover > 0")
    assert spillover[["entrant", "cell_type", "worst_type"]].to_numpy().tolist() == [
        ["confused", "nk", "cd8_t"]
    ]
    assert spillover["spillover"].item() == pytest.approx(0.4 / 4)
    assert set(study.summary.query("leakage")["entrant"]) == {"exact"}
    assert "exact" in find_note(study.notes, "leakage")

    pd.testing.assert_frame_equal(workspace.query("specificity"), study.summary)
    tag = f"tags.warehouse_id = 'study-{study.study_id}/confused'"
    with open_mlflow(workspace.warehouse) as (client, experiment):
        [child] = client.search_runs([experiment], tag)
        files = {file.path for file in client.list_artifacts(child.data.tags["mlflow.parentRunId"])}
    assert child.data.metrics["spillover/nk"] == pytest.approx(0.1)
    assert study.figures and {"spillover.parquet", *study.figures} <= files

    runs = workspace.sql("FROM runs")
    assert workspace.study_specificity(methods, profiles="toy").study_id == study.study_id
    assert len(workspace.sql("FROM runs")) == len(runs)


def test_sensitivity_recovers_known_threshold(workspace):
    methods = [
        make_entrant("exact"),
        make_entrant("floored", lambda values: values.mask(values < 0.03, 0)),
        make_entrant("constant", lambda values: values * 0),
        make_entrant("b_only", lambda values: values[["b"]]),
    ]
    study = workspace.study_sensitivity(
        methods,
        profiles="toy",
        level="coarse",
        types=["NK cells"],
        spike_levels=[0.001, 0.02, 0.05],
    )
    limits = study.summary.set_index("entrant")
    for background in ("unconstrained", "biological"):
        assert limits[background].to_dict() == {"exact": 0.001, "floored": 0.05, "constant": 1}
    assert set(study.tables["detection_tests"]["n_mixtures"]) == {10}


def test_within_sample_ranks_only_comparable_methods(workspace):
    methods = [
        make_noisy_entrant("good", 0.02),
        make_noisy_entrant("replicate", 0.02),
        make_entrant("skewed", lambda values: values * [1, 1, 1, 5, 5]),
        make_entrant("markers", measure="score"),
        make_entrant("partial", lambda values: values.drop(columns="nk")),
    ]
    workspace.simulate("shares of mRNA", profiles="toy")
    study = workspace.study_within_sample(methods=methods)
    workspace.remove_dataset("shares of mRNA")
    ties = study.tables["within_sample_ties"].query("metric == 'rmse'")
    assert set(ties.query("best or tied")["entrant"]) == {"good", "replicate"}
    assert study.summary["entrant"].tolist()[2:] == ["skewed"]
    exclusions = find_note(study.notes, "entrants_excluded")
    assert "partial (lacks nk)" in exclusions and "markers (" in exclusions
    assert "good, replicate, skewed" in find_note(study.notes, "measure_mismatch")
    assert "leakage" not in get_codes(study.notes)
    with raises_code("no_scorable_methods", error_type=NotApplicableError):
        workspace.study_within_sample(methods=methods[3:], profiles="toy")


def test_context_identifies_altered_types(workspace):
    methods = [make_noisy_entrant(f"method{number}", 0.02) for number in range(4)]
    study = workspace.study_context("tumour", "toy", methods)
    significant = study.summary.query("p_one_sided_holm < 0.05 and difference < -0.05")
    assert set(significant["cell_type"]) == {"cd4_t", "nk"}
    assert set(significant["context"]) == {"cancer"}


def test_healthy_context_excludes_tumour_samples(workspace):
    study = workspace.study_context(
        "tumour", methods=[make_noisy_entrant("one", 0.02), make_noisy_entrant("two", 0.02)]
    )
    healthy = study.summary.query("context == 'healthy'")["dataset"].iloc[0]
    mixtures = workspace.sql("SELECT profile_sample FROM mixtures WHERE dataset = ?", [healthy])
    sources = set(mixtures["profile_sample"].str.split("/").str[1])
    assert "monaco_means" in sources and not any("states" in source for source in sources)


def test_rejected_study_removes_only_its_new_mixtures(workspace):
    workspace.study_specificity([make_entrant("exact")], profiles="toy")
    datasets = workspace.sql("FROM datasets")
    b_only_methods = [make_entrant(name, lambda values: values[["b"]]) for name in ("one", "two")]
    for study, options in (
        (workspace.study_specificity, {"profiles": "toy"}),
        (workspace.study_specificity, {"profiles": "tumour"}),
        (workspace.study_sensitivity, {"profiles": "toy", "spike_levels": [0.1]}),
        (workspace.study_context, {"cancer": "tumour", "healthy": "toy", "seed": 5}),
    ):
        with pytest.raises(NotApplicableError):
            study(methods=b_only_methods, types=["nk"], **options)
    pd.testing.assert_frame_equal(workspace.sql("FROM datasets"), datasets)


def test_benchmark_ignores_study_mixtures(workspace):
    workspace.study_specificity([make_entrant("exact")], profiles="toy")
    with raises_code("missing_truth", error_type=InputError):
        workspace.benchmark(methods=["mcp_counter"])


@pytest.mark.parametrize(
    ("arguments", "code", "named_value"),
    [
        ("specificity --method xcel", "unknown_method", "'xcell'"),
        ("specificity --profiles nowhere", "unknown_profile_set", "'nowhere'"),
        ("specificity --types neuron", "missing_purified_samples", "neuron"),
        ("sensitivity --n 2", "too_few_mixtures", "at least 3"),
        ("sensitivity --types neuron", "missing_purified_samples", "neuron"),
        ("sensitivity --spike-levels 0", "no_positive_spike_level", "--spike-levels"),
        ("sensitivity --spike-levels 1%", "invalid_spike_levels", "1%"),
        ("sensitivity --spike-levels 1,5 --method epic", "invalid_spike_levels", "fractions"),
        ("within-sample --types b,nk", "too_few_cell_types", "3 types"),
        ("within-sample --types b,t,cd4_t", "overlapping_cell_types", "t and cd4_t"),
        ("context", "missing_cancer_context", "--cancer"),
        ("context --cancer nowhere", "unknown_dataset_or_profile_set", "'nowhere'"),
        ("context --cancer builtin", "conflicting_contexts", "'builtin'"),
    ],
)
def test_invalid_arguments_create_no_workspace(
    cli, tmp_path, error_codes, arguments, code, named_value
):
    result = cli("study", *arguments.split(), "--workspace", tmp_path / "new")
    assert result.code == 2 and named_value in result.err
    assert error_codes[-1] == code
    assert not (tmp_path / "new").exists()


def test_cli_writes_table_and_figures(cli, workspace, tmp_path):
    options = (
        "--method mcp_counter:builtin --types b --background unconstrained --spike-levels 0.2,0.4"
    )
    result = cli(
        "study",
        "sensitivity",
        *options.split(),
        "--figures",
        tmp_path,
        "--workspace",
        workspace.path,
    )
    assert result.code == 0
    assert pd.read_csv(io.StringIO(result.out), sep="\t")["unconstrained"].tolist() == [0.2]
    assert "<svg" in next(tmp_path.glob("*.svg")).read_text()
