import json
import shutil

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core import cell_types
from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import InputError
from mixtruth.core.genes import get_gene_annotation
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.warehouse.datasets import load_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.profile_sets import load_profiles
from tests.assertions import get_codes, raises_code

BLOOD_TYPES = ["b", "cd4_t", "cd8_t", "nk", "neutrophil", "monocyte"]
SAMPLES = pd.DataFrame(
    [
        (f"{name}{donor}", name, f"d{donor}", f"GSM{donor}")
        for name in BLOOD_TYPES
        for donor in (1, 2, 3)
    ],
    columns=["sample", "cell_type", "donor", "gsm"],
)


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    symbols = load_builtin_profiles().expression.genes
    symbols = symbols[get_gene_annotation("human").get_lengths(symbols) > 0][:400].sort_values()
    means = rng.lognormal(5, 1.5, (400, 6)).repeat(3, axis=1) * rng.uniform(1, 4, 18)
    return pd.DataFrame(rng.poisson(means), symbols, SAMPLES["sample"])


@pytest.fixture(scope="module")
def tpm(counts):
    per_base = counts.div(get_gene_annotation("human").get_lengths(counts.index), axis=0)
    return per_base / per_base.sum() * 1e6


@pytest.fixture(scope="module")
def _workspace_with_profiles(tmp_path_factory, counts):
    workspace = mixtruth.Workspace(tmp_path_factory.mktemp("blood"))
    workspace.add_profiles("blood", counts, SAMPLES, unit="counts", check=False)
    return workspace


@pytest.fixture
def workspace(_workspace_with_profiles, tmp_path):
    return mixtruth.Workspace(
        shutil.copytree(_workspace_with_profiles.path, tmp_path / "workspace")
    )


def load_stored_dataset(workspace, name):
    with workspace.warehouse.read() as connection:
        dataset = load_dataset(connection, name)
    return dataset, load_expression(workspace.warehouse, dataset)


def query_weights(workspace, name):
    """Return the mRNA shares as purified samples x mixtures, using only SQL."""
    rows = workspace.sql("SELECT * FROM mixtures WHERE dataset = ?", [name])
    return rows.pivot(index="profile_sample", columns="sample", values="mrna_share").fillna(0)


def assert_frames_close(actual, expected):
    np.testing.assert_allclose(actual.loc[expected.index, expected.columns], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("design", "n"),
    [
        ("unconstrained", 100),
        ("biological", 100),
        ("challenge", 96),
        ("in-vitro", 96),
        ("in-silico", 140),
        ("spike-in", 6 * 490),
        ("pure", 18),
    ],
)
def test_expression_matches_stored_weights(workspace, tpm, design, n):
    simulation = workspace.simulate("mix", design=design, profiles="blood")
    dataset, expression = load_stored_dataset(workspace, "mix")
    weights = query_weights(workspace, "mix")
    assert len(expression.samples) == n
    assert_frames_close(expression.to_frame(), tpm[weights.index] @ weights)
    by_type = weights.groupby(weights.index.str[:-1]).sum().T
    assert_frames_close(dataset.truth.fractions, by_type)
    np.testing.assert_allclose(by_type.sum(axis=1), 1)
    np.testing.assert_allclose(simulation.truth.fractions["leukocyte"], 1)
    assert (dataset.truth.kind, dataset.sources, dataset.tissue) == ("mrna", ("blood",), "blood")
    assert dataset.matrix_id is None


def test_counts_are_scaled_to_median_total_of_used_samples(workspace, counts):
    simulation = workspace.simulate("mix", design="in-silico", profiles="blood", unit="counts")
    weights = query_weights(workspace, "mix")
    used_counts = counts[weights.index]
    assert_frames_close(
        simulation.expression(),
        (used_counts / used_counts.sum() * used_counts.sum().median()) @ weights,
    )
    for batch, mixtures in simulation.samples.groupby("batch").groups.items():
        assert set(weights.index[weights[mixtures].any(axis=1)].str[-1]) == {str(batch)}


def test_median_replicates_and_noise_bounds(workspace, tpm):
    options = {"profiles": "blood", "n": 20, "replicates": "median"}
    noiseless = workspace.simulate("noiseless", **options)
    medians = tpm.T.groupby(tpm.columns.str[:-1]).median().T
    assert_frames_close(
        noiseless.expression(), (medians / medians.sum() * 1e6) @ noiseless.fractions.T
    )
    factors = (
        workspace.simulate("noisy", noise=0.2, **options).expression() / noiseless.expression()
    )
    assert factors.stack().agg(["min", "max"]).tolist() == pytest.approx([0.8, 1.2], abs=1e-3)
    assert factors.corr().to_numpy()[np.triu_indices(20, 1)].max() < 0.25


def test_values_are_independent_of_block_size(workspace):
    for name, options in (("exact", {}), ("measured", {"noise": 0.2, "depth": 1e5})):
        simulation = workspace.simulate(name, profiles="blood", n=140, **options)
        matrix = load_stored_dataset(workspace, name)[1].matrix
        for size in (1, 33, 500):
            blocks = [matrix[:, start : start + size] for start in range(0, 140, size)]
            np.testing.assert_array_equal(np.hstack(blocks), simulation.expression())


def test_read_counts_convert_back_to_mixed_tpm(workspace):
    exact = workspace.simulate("exact", profiles="blood", n=3).expression()
    workspace.simulate("reads", profiles="blood", n=3, depth=1e11)
    reads = load_stored_dataset(workspace, "reads")[1]
    assert (reads.unit, *reads.to_frame().sum()) == ("counts", 1e11, 1e11, 1e11)
    np.testing.assert_allclose(convert_expression(reads, "linear").to_frame(), exact, rtol=0.01)


def test_mrna_content_makes_truth_cell_fractions(workspace, tpm):
    simulation = workspace.simulate(
        "mix",
        profiles="blood",
        fractions=pd.DataFrame({"CD8+ T cells": [50], "Monocytes": [50]}),
        mrna_content={"T cells": 1, "monocyte": 3},
        replicates="batch",
    )
    assert (simulation.truth.kind, *simulation.fractions.loc["mix1"]) == ("cells", 0.5, 0.5)
    assert_frames_close(
        simulation.expression(), (tpm["cd8_t1"] / 4 + tpm["monocyte1"] * 3 / 4).to_frame("mix1")
    )
    assert simulation.bench_sheet(100).loc[0].tolist() == ["mix1", 25, 75, 100]


def test_converts_units_and_rejects_mixed_platforms(workspace, tpm):
    other = pd.DataFrame({"fibroblast": tpm["b1"].to_numpy()[::-1]}, tpm.index)
    other = other.assign(endothelial=other["fibroblast"].sample(frac=1, random_state=0).values)[50:]
    other.iloc[:5] = 0
    workspace.add_profiles("logs", np.log2(other + 1), unit="fpkm", scale="log2", check=False)
    simulation = workspace.simulate("mix", profiles=["blood", "logs"], n=5)
    weights = query_weights(workspace, "mix")
    joined = tpm.join(other, how="inner")[weights.index]
    assert_frames_close(simulation.expression(), (joined / joined.sum() * 1e6) @ weights)

    with raises_code("counts_required", "counts", "'logs'"):
        workspace.simulate("invalid", profiles=["blood", "logs"], unit="counts")
    workspace.add_profiles("arrays", other + 20, platform="array", scale="linear", check=False)
    with raises_code("mixed_platforms", "'arrays'", "'blood'"):
        workspace.simulate("invalid", profiles=["blood", "arrays"])
    arrays = workspace.simulate("arrays", profiles="arrays", n=2)
    np.testing.assert_allclose(arrays.expression().sum(), (other + 20).sum().median(), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "code", "named_value"),
    [
        ({"design": "biologicl"}, "unknown_design", "'biological'"),
        ({"profiles": "blod"}, "unknown_profile_set", "'blood'"),
        ({"n": 0}, "invalid_mixture_count", "200,000"),
        ({"n": 2.5}, "invalid_mixture_count", "2.5"),
        ({"bounds": {"b": 0.2}}, "invalid_bounds", "pair"),
        ({"design": "spike-in", "n": 10**6}, "invalid_mixture_count", "200,000"),
        ({"design": "challenge", "n": 10}, "option_not_applicable", "--n"),
        ({"types": ["b", "cancer"]}, "cell_type_without_profiles", "'cancer'"),
        ({"types": ["t", "cd4_t"]}, "overlapping_cell_types", "'t' and 'cd4_t'"),
        ({"types": ["b"]}, "too_few_cell_types", "at least 2"),
        ({"noise": 20}, "invalid_noise", "not 20"),
        ({"bounds": {"b": (0.7, 1), "nk": (0.6, 1)}}, "infeasible_bounds", "'b 0.7', 'nk 0.6'"),
        (
            {"design": "biological", "bounds": {"b": (0, 0.1), "nk": (0, 0.1)}},
            "infeasible_bounds",
            "0.2",
        ),
        ({"fractions": pd.DataFrame({"b": [0.5], "nk": [0.2]})}, "invalid_fraction_sum", "0.7"),
        ({"mrna_content": {"b": 1}}, "missing_mrna_content", "'cd4_t'"),
        ({"mrna_content": {"monocite": 3, "other": 1}}, "unknown_cell_type", "'monocyte'"),
        ({"bounds": {"b": (0, 0.5), "monocite": (0.4, 1)}}, "unknown_cell_type", "'monocyte'"),
        ({"design": "pseudo-bulk"}, "single_cells_required", "single cells"),
        ({"where": {"donor": "d9"}}, "unknown_column_value", "'d9'"),
        ({"split": True}, "design_not_splittable", "split"),
    ],
)
def test_invalid_options_raise_and_store_nothing(
    _workspace_with_profiles, options, code, named_value
):
    with raises_code(code, named_value, error_type=InputError):
        _workspace_with_profiles.simulate("invalid", **{"profiles": "blood", **options})
    assert _workspace_with_profiles.sql("SELECT * FROM dataset_versions").empty


def test_custom_bounds_are_applied_and_stored_with_seed(workspace):
    bounds = {"NK cells": (0.3, 0.4)}
    simulation = workspace.simulate(
        "mix", profiles="blood", bounds=bounds, seed=7, where={"donor": "d2"}
    )
    assert simulation.fractions["nk"].between(0.3, 0.4).all()
    [row] = workspace.sql(
        "SELECT * FROM designs JOIN design_bounds USING (dataset_id) WHERE cell_type = 'nk'"
    ).to_dict("records")
    assert (row["design"], row["seed"], row["min"], row["max"]) == ("unconstrained", 7, 0.3, 0.4)
    assert json.loads(row["parameters"]) == {
        "profiles": ["blood"],
        "bounds": {"NK cells": [0.3, 0.4]},
        "where": {"donor": "d2"},
        "noise": 0,
    }
    origins = workspace.query("mixture_origins", sample="mix3")
    assert origins[["sample", "donor", "gsm"]].drop_duplicates().values.tolist() == [
        ["mix3", "d2", "GSM2"]
    ]


def test_subset_bounds_are_summed_for_their_group(workspace):
    bounds = {"naive_b": (0.2, 0.3), "memory_b": (0.2, 0.3)}
    simulation = workspace.simulate("mix", level="coarse", bounds=bounds)
    assert simulation.truth.fractions["b"].between(0.4, 0.6).all()
    assert "bounds_summed" in get_codes(simulation.notes)


@pytest.mark.parametrize("design", ["unconstrained", "biological"])
def test_group_bounds_apply_to_sum_of_subsets(workspace, design):
    bounds = {"T cells": (0.5, 0.6), "B cells": (0.05, 0.1), "nk": (0, 0.5)}
    truth = workspace.simulate("mix", design=design, bounds=bounds).truth.fractions
    assert truth["t"].between(0.5, 0.6).all() and truth["b"].between(0.05, 0.1).all()
    assert (truth[["naive_b", "memory_b", "regulatory_t"]].std() > 0.01).all()


def test_group_can_be_spiked_or_dropped(workspace):
    simulation = workspace.simulate(
        "spikes", design="spike-in", spiked="B cells", spike_levels=0.1, n=2
    )
    np.testing.assert_allclose(simulation.truth.fractions["b"], simulation.samples["spike_level"])
    fractions = workspace.simulate("rest", drop={"T cells", "cancer"}, n=3.0).truth.fractions
    assert (
        len(fractions) == 3
        and "naive_b" in fractions
        and not {"t", "regulatory_t"} & set(fractions)
    )


def test_level_prefers_subsets_to_few_group_labelled_samples(workspace, counts):
    labels = ["monocytic", *["monocyte"] * 4, *["macrophage"] * 4]
    labels += [*["b"] * 7, "naive_b", "memory_b"]
    atlas = SAMPLES.assign(cell_type=labels)
    workspace.add_profiles("atlas", counts, atlas, unit="counts", check=False)
    simulation = workspace.simulate("mix", profiles="atlas", level="coarse")
    assert set(simulation.fractions) == {"b", "monocyte", "macrophage"}


def test_simulate_is_idempotent_and_different_content_requires_replace(workspace):
    for _ in range(2):
        workspace.simulate("mix", profiles="blood", n=5, noise=0.1)
    assert len(workspace.sql("SELECT * FROM designs")) == 1
    with raises_code("name_taken", "--replace"):
        workspace.simulate("mix", profiles="blood", n=5, noise=0.1, seed=1)
    workspace.simulate("mix", profiles="blood", n=6, replace=True)
    assert len(load_stored_dataset(workspace, "mix")[1].samples) == 6
    workspace.remove_dataset("mix")
    assert len(workspace.sql("SELECT * FROM matrices")) == 1


def test_mixtures_remain_exportable_after_profile_removal(workspace, tmp_path):
    simulation = workspace.simulate("mix", profiles="blood", n=4, noise=0.1)
    workspace.remove_profiles("blood")
    assert list(workspace.list_profiles()["profile_set"]) == ["builtin"]
    assert set(workspace.query("mixture_origins")["profile_set"]) == {"blood"}
    exported = workspace.export_dataset("mix", tmp_path)[0]
    assert_frames_close(pd.read_csv(exported, sep="\t", index_col=0), simulation.expression())


def test_flagged_and_ambiguous_samples_are_stored_but_unused(workspace, counts):
    samples = SAMPLES.assign(flag=["swapped"] + [""] * 17)
    samples.loc[1, "cell_type"] = "Ambiguous"
    workspace.add_profiles("flagged", counts, samples, unit="counts", check=False)
    assert list(load_profiles(workspace.warehouse, "flagged").samples.index) == list(
        SAMPLES["sample"][2:]
    )
    profile_sets = workspace.list_profiles().set_index("profile_set")
    assert profile_sets.loc["flagged", ["n_samples", "n_left_out"]].tolist() == [16, 2]


def test_mislabelled_sample_is_flagged(workspace):
    builtin = load_builtin_profiles()
    samples = builtin.samples.groupby("cell_type").head(2)[["cell_type"]]
    mislabelled = samples.index[samples["cell_type"] == "monocyte"][0]
    samples.loc[mislabelled, "cell_type"] = "naive_b"
    workspace.add_profiles("sorted", builtin.expression.to_frame()[samples.index], samples)
    assert mislabelled in set(
        workspace.sql("SELECT sample FROM profiles WHERE flag NOT NULL")["sample"]
    )
    assert mislabelled not in load_profiles(workspace.warehouse, "sorted").samples.index


def test_cli_simulates_challenge_design_from_builtin(cli, tmp_path):
    workspace, sheet = mixtruth.Workspace(tmp_path / "new"), tmp_path / "bench.csv"
    arguments = ("simulate", "c", "--design", "challenge", "--split", "--bench-sheet", sheet)
    assert cli(*arguments, "--rna-ng", 150, "--workspace", workspace.path).code == 0
    sizes = workspace.sql("SELECT dataset, n_samples FROM datasets ORDER BY 1").values.tolist()
    assert sizes == [["c-DS1", 30], ["c-DS2", 30], ["c-DS3", 18], ["c-DS4", 18]]
    dataset = load_stored_dataset(workspace, "c-DS1")[0]
    assert "builtin" in dataset.sources
    missing_types = set(cell_types.FINE).difference(dataset.truth.fractions)
    assert missing_types == {"neutrophil", "naive_cd8_t", "memory_b"}
    cell_lines = workspace.sql(
        "SELECT DISTINCT dataset, profile_sample FROM mixtures WHERE cell_type = 'cancer'"
    ).set_index("dataset")["profile_sample"]
    assert cell_lines["c-DS1"] == cell_lines["c-DS3"] != cell_lines["c-DS2"] == cell_lines["c-DS4"]

    tubes = pd.read_csv(sheet, index_col="tube")
    np.testing.assert_allclose(tubes.filter(like="_ng").sum(axis=1), 2 * 150, atol=1e-4)
    nk = dataset.truth.fractions["nk"]
    np.testing.assert_allclose(tubes.loc[nk.index, "nk_ng"], nk * 150, atol=1e-6)


def test_cli_adds_lists_and_removes_profiles(cli, counts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MIXTRUTH_WORKSPACE", "here")
    counts.to_csv("counts.csv")
    SAMPLES.set_axis(["Sample ID", "Cell Type", "Patient", "gsm"], axis=1).to_csv(
        "s.csv", index=False
    )
    add_arguments = ("profiles", "add", "custom", "counts.csv", "--unit", "counts", "--no-check")
    assert "--samples" in cli(*add_arguments).err
    assert "18 usable profiles of 6 cell types" in cli(*add_arguments, "--samples", "s.csv").err
    assert "custom\trnaseq\tcounts\t400\t18\t0\tb, cd4_t" in cli("profiles", "list").out
    assert cli("profiles", "remove", "builtin").code == 2
    assert cli("profiles", "remove", "custom").code == 0
    assert "custom" not in cli("profiles", "list").out
    assert "cancer\t0.21\t0.97" in cli("bounds").out
