"""The truth and sample tables of datasets, when added, replaced and exported."""

import pandas as pd
import pytest

import mixtruth
from mixtruth.warehouse.datasets import load_dataset
from tests.assertions import get_codes, raises_code


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")


def load_stored(workspace, name="toy"):
    with workspace.warehouse.read() as connection:
        return load_dataset(connection, name)


def test_replace_keeps_truth_and_sample_table(workspace, toy):
    samples = pd.DataFrame({"sample": toy.expression.columns, "arm": "x"})
    toy.add_to_workspace(workspace, samples=samples, truth_kind="mrna")
    old = load_stored(workspace)
    notes = workspace.add_dataset("toy", toy.expression.iloc[:, 1:], unit="tpm", replace=True)
    new = load_stored(workspace)
    assert get_codes(notes)[-2:] == ["truth_kept", "samples_kept"]
    assert repr(toy.expression.columns[0]) in notes[-1]
    assert new.truth.kind == "mrna"
    pd.testing.assert_frame_equal(new.truth.fractions, old.truth.fractions[1:])
    pd.testing.assert_frame_equal(new.samples, old.samples[1:])


def test_replace_stops_if_truth_would_be_dropped(workspace, toy):
    toy.add_to_workspace(workspace)
    digest = load_stored(workspace).digest
    with raises_code("replace_drops_table", "--truth"):
        workspace.add_dataset("toy", toy.expression.add_prefix("new"), unit="tpm", replace=True)
    assert load_stored(workspace).digest == digest


@pytest.mark.parametrize("name", ["..", ".", "../up", "demo:x"])
def test_export_creates_subdirectory(cli, workspace, toy, tmp_path, monkeypatch, name):
    toy.add_to_workspace(workspace, name)
    (directory := tmp_path / "current").mkdir()
    monkeypatch.chdir(directory)
    assert cli("dataset", "export", name, "--workspace", workspace.path).code == 0
    [path] = tmp_path.rglob("expression.tsv")
    assert path.parents[1] == directory


@pytest.mark.parametrize(
    ("expression", "samples", "column", "expected_counts"),
    [
        ("tumours.tsv", "gdc_clinical.tsv", "ajcc_pathologic_stage", [3, 3]),
        ("tumours.tsv", "cbioportal_clinical.txt", "SUBTYPE", [4, 4]),
        ("tumours_barcodes.tsv", "patients.tsv", "stage", [4, 4]),
        ("gdc_cart", "gdc_sample_sheet.tsv", "Case ID", [1, 1]),
        ("tumours.tsv", "sra_run_table.csv", "infection", [4, 4]),
        (
            "../geo/files/ncbi_counts/GSE164073_raw_counts_GRCh38.p13_NCBI.tsv.gz",
            "../geo/files/soft/GSE164073_family.soft.gz",
            "tissue",
            [6, 6, 6],
        ),
    ],
)
def test_reads_repositories_tables(workspace, shared, expression, samples, column, expected_counts):
    workspace.add_dataset("toy", shared / "cases" / expression, samples=shared / "cases" / samples)
    assert load_stored(workspace).samples[column].value_counts().tolist() == expected_counts
