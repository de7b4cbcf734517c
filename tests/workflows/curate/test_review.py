import io
import sys

import openpyxl
import pandas as pd
import pytest

from mixtruth.cli import curate
from tests.assertions import raises_code

SOURCES = ["monocytes"] * 3 + ["CD8 TEMRA"] + ["HUVEC"] * 2 + ["liver", "THP-1 monocytes"]


def make_samples(sources, first_number=1):
    accessions = [f"GSM{first_number + i}" for i in range(len(sources))]
    return pd.DataFrame({"gsm": accessions, "gse": "GSE1", "source_name": sources})


def get_labels(workspace):
    return workspace.curate_export().set_index("gsm")["cell_type"].to_dict()


@pytest.fixture
def scanned_workspace(workspace):
    workspace.curate_scan(make_samples(SOURCES))
    return workspace


def test_queue_is_sorted_by_status_then_sample_count(scanned_workspace):
    queue = scanned_workspace.curate_review()
    assert queue[["status", "suggested", "n_samples"]].to_numpy().tolist() == [
        ["review", "cd8_t", 1],
        ["labelled", "monocyte", 3],
        ["labelled", "endothelial", 2],
    ]
    assert list(scanned_workspace.query("awaiting_review")["gsm"]) == ["GSM4"]
    assert list(scanned_workspace.curate_review(cell_type="T cells")["suggested"]) == ["cd8_t"]
    assert scanned_workspace.curate_review(everything=True)["status"].iloc[-1] == "excluded"


def test_sheet_decisions_override_rules_and_persist_across_scans(scanned_workspace, cli, tmp_path):
    sheet, workspace_option = tmp_path / "review.xlsx", ("--workspace", scanned_workspace.path)
    assert cli("curate", "review", "--out", sheet, *workspace_option).code == 0
    workbook = openpyxl.load_workbook(sheet)
    for row, decision in enumerate(["memory CD8 T cells", " Reject", "accept"], 2):
        workbook.active.cell(row, 2, decision)
    workbook.save(sheet)
    assert cli("curate", "review", "--out", sheet, *workspace_option).code == 2
    assert (
        cli("curate", "review", "--apply", sheet, "--reviewer", "kim", *workspace_option).code == 0
    )

    decided = {"GSM4": "memory_cd8_t", "GSM5": "endothelial", "GSM6": "endothelial"}
    assert get_labels(scanned_workspace) == decided
    assert scanned_workspace.curate_review().empty
    exported = scanned_workspace.curate_export()
    assert set(exported["reviewer"]) == {"kim"} and exported["decided_at"].notna().all()
    assert list(scanned_workspace.query("overruled_rules")["rule"][:1]) == ["monocyte"]

    scanned_workspace.curate_scan(make_samples([*SOURCES, "monocytes", "CD8 TEMRA"]))
    assert get_labels(scanned_workspace) == decided | {"GSM10": "memory_cd8_t"}
    scanned_workspace.curate_scan(rules="challenge")
    assert get_labels(scanned_workspace).items() >= decided.items() and "GSM1" not in get_labels(
        scanned_workspace
    )


def test_sample_decision_overrides_annotation_decision_until_undone(scanned_workspace):
    monocytes = scanned_workspace.curate_review()["annotation_id"][1]
    scanned_workspace.curate_decide({"gsm1": "macrophage", "GSM7": "hepatocyte"})
    scanned_workspace.curate_decide({monocytes: "reject"})
    others = {"GSM5": "endothelial", "GSM6": "endothelial", "GSM7": "hepatocyte"}
    assert get_labels(scanned_workspace) == others | {"GSM1": "macrophage"}
    scanned_workspace.curate_decide({"GSM1": "undo"})
    assert get_labels(scanned_workspace) == others
    scanned_workspace.curate_decide({monocytes: "undo"})
    assert get_labels(scanned_workspace)["GSM1"] == "monocyte"


def test_invalid_row_stores_no_decision(scanned_workspace):
    sheet = scanned_workspace.curate_review().assign(decision="reject")
    invalid_decisions = {
        ("invalid_decision", "'monocyte'?"): sheet.assign(decision=["accept", "monocite", ""]),
        ("unknown_decision_target", "'a0'"): sheet.assign(annotation_id=["GSM4", "a0", "GSM5"]),
        ("suggestion_modified", "'nk'"): sheet.assign(suggested="nk"),
        ("conflicting_decisions", sheet["annotation_id"][0]): pd.concat(
            [sheet, sheet.assign(decision="accept")]
        ),
        ("no_decisions", "`decision`"): sheet.assign(decision=""),
        ("missing_column", "`decision`"): sheet.drop(columns="decision"),
        ("no_suggested_type", "GSM7"): {"GSM7": "accept"},
    }
    for (code, named_value), decisions in invalid_decisions.items():
        with raises_code(code, named_value):
            scanned_workspace.curate_decide(decisions)
    assert scanned_workspace.sql("FROM geo_decisions").empty


def test_interactive_review_commits_each_decision(scanned_workspace, cli, monkeypatch):
    monkeypatch.setattr(curate, "_is_interactive_terminal", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO("what\na\nr\nq\n"))
    result = cli("curate", "review", "--workspace", scanned_workspace.path)
    assert "source_name: CD8 TEMRA" in result.out and "'what'" in result.err
    assert list(scanned_workspace.sql("FROM geo_decisions")["decision"]) == ["accepted", "rejected"]
