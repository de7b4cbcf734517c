"""Review of series and unmatched samples, and the exchange of decisions."""

import pandas as pd
import pytest

import mixtruth
from tests.assertions import raises_code

SAMPLES = pd.DataFrame(
    [
        ("GSM1", "GSE1", "monocytes, donor 1"),
        ("GSM2", "GSE1", "monocytes, donor 12"),
        ("GSM3", "GSE1", "CD8 TEMRA"),
        ("GSM4", "GSE1", "THP-1 monocytes"),
        ("GSM5", "GSE2", "fraction X rep1"),
        ("GSM6", "GSE2", "fraction X rep2"),
    ],
    columns=["gsm", "gse", "source_name"],
)


def get_labels(workspace):
    return workspace.curate_export().set_index("gsm")["cell_type"].to_dict()


@pytest.fixture
def scanned_workspace(workspace):
    workspace.curate_scan(SAMPLES)
    return workspace


@pytest.mark.parametrize(
    ("first", "second", "group_count"),
    [
        ("monocytes_3", "monocytes_14", 1),
        ("Patient #P2 monocytes", "Patient #P7 monocytes", 1),
        ("monocytes day 3", "monocytes day 7", 2),
        ("donor CD14+ monocytes", "donor CD16+ monocytes", 2),
    ],
)
def test_groups_samples_that_differ_in_a_donor_number(workspace, first, second, group_count):
    workspace.curate_scan(pd.DataFrame({"gsm": ["GSM1", "GSM2"], "source_name": [first, second]}))
    assert len(workspace.curate_review()) == group_count


def test_accepting_a_series_leaves_exclusions(scanned_workspace):
    scanned_workspace.curate_decide({"gse1": "accept"})
    assert get_labels(scanned_workspace) == {
        "GSM1": "monocyte",
        "GSM2": "monocyte",
        "GSM3": "cd8_t",
    }


def test_sample_decision_outranks_series_decision(scanned_workspace):
    scanned_workspace.curate_decide({"GSM1": "accept"})
    scanned_workspace.curate_decide({"GSE1": "reject"})
    assert get_labels(scanned_workspace) == {"GSM1": "monocyte"}
    scanned_workspace.curate_decide({"GSE1": "undo"})
    assert list(get_labels(scanned_workspace)) == ["GSM1", "GSM2"]


def test_unmatched_samples_take_an_ontology_type(scanned_workspace):
    assert scanned_workspace.curate_review(series="GSE2").empty
    sheet = scanned_workspace.curate_review(unmatched=True, series="GSE2")
    assert list(sheet["n_samples"]) == [2]
    scanned_workspace.curate_decide(sheet.assign(decision="oocyte"))
    exported = scanned_workspace.curate_export().query("gse == 'GSE2'")
    assert list(exported["cell_type_id"]) == ["CL:0000023"] * 2
    assert list(exported["cell_type_name"]) == ["oocyte"] * 2
    assert scanned_workspace.curate_review(unmatched=True).empty


def test_rejects_unknown_series(scanned_workspace):
    with raises_code("unknown_series", "GSE9"):
        scanned_workspace.curate_review(series="GSE9")
    with raises_code("unknown_decision_target", "GSE9"):
        scanned_workspace.curate_decide({"GSE9": "reject"})


@pytest.mark.parametrize("file_name", ["decisions.tsv", "decisions.xlsx"])
def test_import_keeps_reviewer_and_time(scanned_workspace, cli, tmp_path, file_name):
    other, path = mixtruth.Workspace(tmp_path / "other"), tmp_path / file_name
    other.curate_scan(SAMPLES.drop(index=5))
    scanned_workspace.curate_decide({"GSE2": "oocyte", "GSM1": "reject"}, reviewer="Ada")
    other.curate_decide({"GSM1": "macrophage"}, reviewer="Ben")
    cli("curate", "review", "--export", path, "--workspace", scanned_workspace.path)

    assert other.curate_import_decisions(path).skipped == ("GSM6",)
    assert get_labels(other) == {"GSM1": "macrophage", "GSM2": "monocyte", "GSM5": "oocyte"}
    imported = other.curate_export_decisions().query("reviewer == 'Ada'").reset_index(drop=True)
    original = scanned_workspace.curate_export_decisions().query("gsm != 'GSM6'")
    pd.testing.assert_frame_equal(imported, original.reset_index(drop=True))

    assert other.curate_import_decisions(path).imported.empty
    other.curate_scan(SAMPLES)
    assert cli("curate", "review", "--import", path, "--workspace", other.path).code == 0
    assert get_labels(other)["GSM6"] == "oocyte"


def test_import_reports_an_empty_export(scanned_workspace):
    decisions = scanned_workspace.curate_export_decisions()
    with raises_code("empty_table"):
        scanned_workspace.curate_import_decisions(decisions)


def test_import_rejects_an_invalid_time(scanned_workspace):
    scanned_workspace.curate_decide({"GSM1": "reject"})
    decisions = scanned_workspace.curate_export_decisions().assign(decided_at="yesterday")
    with raises_code("invalid_decision", "yesterday"):
        scanned_workspace.curate_import_decisions(decisions)
