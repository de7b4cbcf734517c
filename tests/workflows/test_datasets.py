import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import mixtruth
from mixtruth.warehouse.frames import to_long, to_wide
from tests.assertions import raises_code
from tests.toy import count_table_rows, make_toy_cohort


@given(arrays(float, (4, 3), elements=st.floats(allow_infinity=False)))
def test_to_wide_inverts_to_long(values):
    frame = pd.DataFrame(values, ["001", "NA", "a", "b"], ["x", "y", "z"])
    long = to_long(frame, "column", "value")
    schema = pa.schema({"sample": pa.string(), "column": pa.string(), "value": pa.float64()})
    assert len(long) == frame.count().sum()
    pd.testing.assert_frame_equal(to_wide(long.cast(schema), frame.index, list(frame)), frame)


@pytest.mark.parametrize("file_format", ["tsv", "csv", "parquet", "xlsx"])
def test_export_round_trips(benchmarked, toy, tmp_path, file_format):
    expression, truth = benchmarked.export_dataset("toy", tmp_path, file_format=file_format)
    benchmarked.add_dataset("reimported", expression, truth=truth, unit="tpm")
    for relation, value in (("expression", "value"), ("truth", "fraction")):
        rows = benchmarked.sql(f"FROM {relation}")
        keys = ["sample", "gene" if relation == "expression" else "cell_type"]
        by_dataset = rows.pivot(index=keys, columns="dataset", values=value)
        np.testing.assert_allclose(by_dataset["reimported"], by_dataset["toy"], rtol=1e-14)


def test_add_is_idempotent_and_different_content_requires_replace(benchmarked, toy, tmp_path):
    row_counts = count_table_rows(benchmarked)
    toy.add_to_workspace(benchmarked)
    other_cohort = make_toy_cohort(tmp_path, seed=1)
    with raises_code("name_taken", "--replace"):
        other_cohort.add_to_workspace(benchmarked)
    assert count_table_rows(benchmarked) == row_counts
    other_cohort.add_to_workspace(benchmarked, replace=True)
    assert benchmarked.benchmark(methods=toy.methods, bootstraps=200).benchmark_id == 2
    assert count_table_rows(benchmarked)["matrix_values"] == row_counts["matrix_values"]


def test_remove_deletes_expression_and_keeps_results(benchmarked):
    benchmarked.remove_dataset("toy")
    assert benchmarked.list_datasets().empty
    assert count_table_rows(benchmarked)["matrix_values"] == 0
    assert len(benchmarked.query("leaderboard")) == 3


def test_mismatched_truth_is_rejected_before_creating_workspace(toy, tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "new")
    truth = toy.truth.rename(index="patient {}".format).reset_index()
    with raises_code("sample_name_mismatch", "patient 001"):
        toy.add_to_workspace(workspace, truth=truth)
    assert not workspace.path.exists()


def test_modified_values_fail_checksum(benchmarked, toy):
    benchmarked.sql("UPDATE matrix_values SET value = 1 WHERE gene_index = 3", write=True)
    with raises_code("checksum_mismatch"):
        benchmarked.benchmark(methods=toy.methods, seed=1)


def test_fetch_stores_public_cohort_with_its_source(shared, tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    workspace.fetch_dataset("hoek_pbmc")
    [row] = workspace.sql("FROM datasets").itertuples()
    assert (row.n_samples, list(row.sources)) == (8, ["hoek_gse64655"])


def test_fetch_stores_other_cohorts_if_one_is_unavailable(shared, tmp_path, monkeypatch):
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    (mirror / "omnideconv").symlink_to(f"{os.environ['MIXTRUTH_MIRROR']}/omnideconv")
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(mirror))
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    with raises_code("mirror_file_unreadable", "becht_mixtures", "hoek_pbmc"):
        workspace.fetch_dataset("becht_mixtures", "hoek_pbmc")
    assert list(workspace.sql("FROM datasets")["n_samples"]) == [8]


def test_saved_deconvolution_reuses_dataset_of_same_name(benchmarked, toy):
    reference = toy.directory / "signature.tsv"
    estimate = benchmarked.deconvolve(
        toy.expression, "quantiseq", reference=reference, unit="tpm", save="toy"
    )
    stored = benchmarked.sql("FROM predictions WHERE method = 'quantiseq'")
    wide = stored.pivot(index="sample", columns="cell_type", values="value")
    assert wide.reindex_like(estimate.values).equals(estimate.values)
    assert count_table_rows(benchmarked)["dataset_versions"] == 1


def test_export_does_not_overwrite_existing_files(benchmarked, tmp_path):
    (tmp_path / "truth.tsv").write_text("original")
    with raises_code("output_exists", "truth.tsv", "--replace"):
        benchmarked.export_dataset("toy", tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.tsv")] == ["original"]


def test_challenge_export_round_trips(benchmarked, toy, tmp_path):
    input_file, gold_standard = benchmarked.export_dataset("toy", tmp_path, file_format="challenge")
    benchmarked.add_dataset("toy", input_file, truth=gold_standard, replace=True)
    assert "CD4.T.cells" in gold_standard.read_text()
    reimported = benchmarked.benchmark(methods=toy.methods, bootstraps=0).leaderboard
    original = benchmarked.query("leaderboard", benchmark_id=1)
    np.testing.assert_allclose(reimported["pearson"], original["pearson"])
