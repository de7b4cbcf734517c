import zipfile

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.errors import InputError
from mixtruth.workflows.provenance import get_qualified_origin, parse_study_name
from tests.assertions import raises_code
from tests.purified import GENES, make_mixtures, make_study_tables, make_true_profile

TYPES = ["b", "nk", "monocyte"]


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")


@pytest.fixture
def run_train(cli, tmp_path, workspace):
    """Run `mixtruth train NAME` on files, after applying `transform` to their tables."""

    def run_command(name, *arguments, transform=lambda values, samples: (values, samples)):
        values, samples = transform(*make_study_tables(TYPES))
        values.to_csv(tmp_path / "sorted.tsv", sep="\t")
        samples.to_csv(tmp_path / "labels.csv", index=False)
        files = (tmp_path / "sorted.tsv", "--samples", tmp_path / "labels.csv", "--unit", "tpm")
        return cli("train", name, *files, "--workspace", workspace.path, *arguments)

    return run_command


def test_trained_reference_works_for_every_method_by_name_and_path(run_train, workspace, tmp_path):
    out = tmp_path / "custom.mixref"
    assert run_train("custom", "--out", out).code == 0
    row = workspace.list_references().iloc[0]
    assert (row["reference"], row["sources"]) == ("custom", "sorted")
    assert len(row["methods"].split(", ")) == 10  # not Bisque, which requires single cells

    expression, fractions = make_mixtures(TYPES)
    for method in row["methods"].split(", "):
        by_name = workspace.deconvolve(expression, method, reference="custom", unit="tpm")
        by_file = mixtruth.deconvolve(expression, method, reference=out, unit="tpm")
        pd.testing.assert_frame_equal(by_name.values, by_file.values)
        assert fractions.corrwith(by_name.values).min() > 0.75, method
    with zipfile.ZipFile(out) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"parquet", "json"}
    genes = workspace.sql("SELECT DISTINCT method FROM signatures WHERE cell_type = 'nk'")
    assert {"xcell", "epic", "cibersort", "mcp_counter"} <= set(genes["method"])


def test_existing_reference_requires_replace(run_train, workspace, cli, tmp_path):
    assert run_train("custom", "--method", "epic").code == 0
    assert run_train("custom", "--method", "epic").code == 0
    rejected = run_train("custom", "--method", "quantiseq", "--out", tmp_path / "no.mixref")
    assert (rejected.code, "--replace" in rejected.err) == (2, True)
    assert not (tmp_path / "no.mixref").exists()
    assert run_train("custom", "--method", "quantiseq", "--replace").code == 0
    assert "\tquantiseq\t" in cli("references", "list", "--workspace", workspace.path).out

    out = tmp_path / "exported.mixref"
    assert cli("references", "export", "custom", out, "--workspace", workspace.path).code == 0
    assert cli("references", "remove", "custom", "--workspace", workspace.path).code == 0
    assert workspace.sql("SELECT * FROM reference_genes").empty
    assert "b" in mixtruth.deconvolve(make_mixtures(TYPES)[0], "quantiseq", reference=out).values
    with raises_code("unknown_trained_reference", "custom", error_type=InputError):
        workspace.export_reference("custom", out)


def log_transform_first_samples(values, samples):
    values.iloc[:, :3] = np.log2(values.iloc[:, :3] + 1)
    return values, samples


@pytest.mark.parametrize(
    ("arguments", "transform", "code", "named_value"),
    [
        (["builtin"], None, "reserved_reference_name", "'builtin'"),
        (["custom.mixref"], None, "invalid_reference_name", "'custom.mixref'"),
        (["custom", "--out", "custom.tsv"], None, "invalid_reference_suffix", ".mixref"),
        (["custom", "--study-column", "lab"], None, "unknown_column", "'lab'"),
        (["custom", "--label-map", "map.png"], None, "unsupported_output_format", "map.png"),
        (
            ["custom"],
            lambda v, s: (v, s.assign(cell_type="B cells")),
            "too_few_cell_types",
            "cell type",
        ),
        (["custom"], lambda v, s: (v, s.replace("nk", "NK clls")), "unknown_labels", "NK clls"),
        (["custom"], log_transform_first_samples, "mixed_units", "logged"),
    ],
)
def test_invalid_input_is_rejected_and_stores_nothing(
    run_train, workspace, error_codes, arguments, transform, code, named_value
):
    result = run_train(*arguments, **({"transform": transform} if transform else {}))
    assert result.code == 2
    assert named_value in result.err
    assert error_codes[-1] == code
    assert not workspace.path.exists()


def test_stored_sets_are_split_into_studies_and_marked_as_leakage(workspace):
    first, second = (make_study_tables(TYPES, seed=seed, study_effect=0.4) for seed in (1, 2))
    samples = pd.concat([first[1].assign(Lab="x"), second[1].assign(Lab="y")])
    workspace.add_profiles("sorted", first[0].join(second[0]), samples, unit="tpm")
    trained = workspace.train("custom", profiles="sorted", methods="xcell", study_column="lab")
    assert "b%sorted/y%1" in set(trained["xcell"].tables["signatures"]["signature"])

    workspace.simulate("mixed", profiles="sorted", n=12)
    leaderboard = workspace.benchmark(["mixed"], ["xcell:custom"], bootstraps=0).leaderboard
    assert "mixed" in leaderboard["leakage"].iloc[0]


def test_trains_on_single_cells_of_one_donor(workspace):
    anndata = pytest.importorskip("anndata")
    labels = np.repeat([*TYPES, "mast"], [60, 60, 60, 4])
    rates = np.array([make_true_profile(label) for label in labels]) * 0.003
    counts = np.random.default_rng(0).poisson(rates).astype(np.float32)
    obs = pd.DataFrame({"cell_type": labels}).rename(index=str)
    cells = anndata.AnnData(counts, obs, pd.DataFrame(index=GENES.astype(object)))

    trained = workspace.train("cells", cells, methods=["epic", "xcell"])
    assert any(note.code == "rare_types_omitted" and "'mast'" in note for note in trained.notes)
    expression, fractions = make_mixtures(TYPES)
    for method in trained.methods:
        estimate = workspace.deconvolve(expression, method, reference="cells", unit="tpm")
        assert fractions.corrwith(estimate.values).min() > 0.8


def test_same_file_under_two_names_is_marked_as_leakage(run_train, workspace, tmp_path):
    assert run_train("custom", "--method", "epic").code == 0
    workspace.add_profiles("other", tmp_path / "sorted.tsv", tmp_path / "labels.csv", unit="tpm")
    workspace.simulate("mixed", profiles="other", n=12)
    expression, truth = workspace.export_dataset("mixed", tmp_path / "exported")
    workspace.add_dataset("reimported", expression, truth=truth)
    leaderboard = workspace.benchmark(
        ["mixed", "reimported"], ["epic:custom"], bootstraps=0
    ).leaderboard
    assert leaderboard["leakage"].iloc[0] == "mixed, reimported"


@pytest.mark.parametrize(
    ("origin", "study"),
    [
        (get_qualified_origin("atlas/kim_lung/cells.h5ad"), "kim_lung"),
        (get_qualified_origin("atlas/sorted.tsv.gz"), "sorted"),
        ("GSE1: counts.txt", "GSE1"),
        (get_qualified_origin(pd.DataFrame()), None),
    ],
)
def test_study_name_is_parsed_from_file_directory_or_series(origin, study):
    assert parse_study_name(origin) == study


def test_model_trains_on_custom_cell_types(workspace):
    custom_types = ["alpha cells", "beta cells", "nk"]
    workspace.train(
        "islet", *make_study_tables(custom_types), methods="mixtruth", own_types=True, unit="tpm"
    )
    expression, fractions = make_mixtures(custom_types)
    values = workspace.deconvolve(expression, reference="islet", unit="tpm").values
    assert (values[custom_types] - fractions).abs().mean(axis=None) < 0.04


def test_public_cohort_is_identified_by_directory_name(workspace, tmp_path):
    (tmp_path / "hoek_pbmc").mkdir()
    make_mixtures(TYPES)[0].to_csv(file := tmp_path / "hoek_pbmc/expression.csv")
    workspace.add_dataset("blood", file, unit="tpm")
    assert list(workspace.sql("SELECT unnest(sources) AS s FROM datasets")["s"]) == [
        "hoek_gse64655"
    ]


def test_copy_with_another_file_name_is_marked_as_leakage(workspace, tmp_path):
    values, samples = make_study_tables(["b", "nk", "monocyte"], seed=7)
    for name in ("original", "renamed"):
        values.to_csv(tmp_path / f"{name}.csv")
    workspace.add_profiles("stored", tmp_path / "original.csv", samples, unit="tpm")
    workspace.simulate("mixed", profiles="stored", n=12)
    workspace.train("copy", tmp_path / "renamed.csv", samples, methods="epic", unit="tpm")
    leaderboard = workspace.benchmark(["mixed"], ["epic:copy"], bootstraps=0).leaderboard
    assert leaderboard["leakage"].tolist() == ["mixed"]
