import signal
import subprocess
import sys

import pandas as pd
import pytest

from mixtruth.core.errors import InputError
from mixtruth.io.tables import batches
from tests.assertions import raises_code
from tests.geo import examples

TABLES = ["samples", "labels", "series_samples", "scans"]


def count_rows(workspace):
    selected = ", ".join(f"(SELECT count(*) FROM geo_{make_table})" for make_table in TABLES)
    return list(workspace.sql(f"SELECT {selected}").iloc[0])


@pytest.mark.parametrize("name", ["soft", "matrix", "geometadb", "omicidx"])
def test_all_formats_yield_the_same_curated_samples(name, workspace, tmp_path):
    workspace.curate_scan(examples.write_format(name, tmp_path))
    curated = workspace.curate_export(assay="array")[["gsm", "gse", "coarse", "fine"]]
    assert curated.to_numpy().tolist() == [
        ["GSM1", "GSE1", "monocytic", "monocyte"],
        ["GSM2", "GSE1", "b", "naive_b"],
    ]


def test_evidence_and_characteristics_can_be_queried(workspace):
    workspace.curate_scan(examples.make_table())
    [evidence] = workspace.query("label_evidence", gsm="GSM1").query("field == 'cell type'").iloc
    assert list(evidence[["text", "matched", "rule"]]) == ["monocytes", "monocytes", "monocyte"]
    assert evidence["rules"].startswith("mixtruth@")
    donors = workspace.sql("SELECT value FROM geo_characteristics WHERE tag = 'donor' ORDER BY gsm")
    assert list(donors["value"]) == ["7", "8"]


def test_rescan_replaces_text_and_preserves_missing_columns(workspace, tmp_path):
    workspace.curate_scan(examples.write_format("soft", tmp_path))
    update = pd.DataFrame({"gsm": "GSM1", "gse": ["GSE1,GSE2", "GSE2"], "source": ["x", "HUVEC"]})
    workspace.curate_scan([update, update])
    # The fourth scan labels GSM1 again, with the stored fields that the table lacks.
    assert count_rows(workspace) == [3, 3, 4, 4]
    [row] = workspace.curate_export().query("gsm == 'GSM1'").iloc
    assert list(row[["gse", "gpl", "assay", "fine"]]) == [
        "GSE1,GSE2",
        "GPL1",
        "array",
        "endothelial",
    ]


def test_stored_samples_can_be_labelled_by_other_rules(workspace):
    workspace.curate_scan(pd.DataFrame({"gsm": ["GSM1"], "source": "B-cell lymphoma"}))
    assert workspace.curate_export().empty
    with raises_code("no_sources"):
        workspace.curate_scan([], rules="challenge")
    workspace.curate_scan(rules="challenge")
    [row] = workspace.curate_export().iloc
    assert row["coarse"] == "b" and row["rules"].startswith("challenge@")


def test_failure_in_later_batch_stores_no_rows_of_source(workspace, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROW_COUNT", 2)
    invalid = examples.make_table().assign(gsm=["GSM7", "GSM8", ""])
    with raises_code("sources_failed", "1 of 2", "gsm", error_type=InputError):
        workspace.curate_scan([invalid, examples.make_table()])
    assert count_rows(workspace) == [3, 3, 3, 1]


def test_eligibility_filters_apply_per_sample(workspace, shared):
    names = ["soft/GSE235534_family.soft.gz", "soft/GSE7540_family.soft.gz"]
    names += ["sample/GSE101426_GSM.soft", "matrix/GSE60424_series_matrix.txt.gz"]
    scan = workspace.curate_scan([shared / "geo/files" / name for name in names])
    eligible = workspace.sql(
        "SELECT gse, assay, count(*) FROM geo_assays JOIN geo_series_samples USING (gsm) "
        "WHERE eligible GROUP BY ALL ORDER BY gse"
    )
    assert eligible.to_numpy().tolist() == [
        ["GSE235534", "rnaseq", 6],  # Its other 12 RNA-seq libraries are of single cells.
        ["GSE60424", "rnaseq", 134],
        ["GSE7540", "array", 22],
    ]
    [note] = scan.notes
    assert note.code == "ineligible_samples" and note.startswith("8 ")
    [series] = workspace.query("series_by_cell_types").iloc
    assert list(series[["gse", "n_cell_types", "n_samples"]]) == ["GSE60424", 6, 114]
    # It was sequenced on a HiScanSQ.
    assert workspace.curate_export("series", illumina=True).empty
    assert workspace.curate_export("samples", illumina=True).empty


KILLED_SCAN = """
import os, sys
import mixtruth
from mixtruth.warehouse import geo_scans

step, calls = getattr(geo_scans, sys.argv[1]), []
def kill_on_third_call(*arguments):
    calls.append(step(*arguments))
    if len(calls) == 3:
        os.kill(os.getpid(), 9)
    return calls[-1]
setattr(geo_scans, sys.argv[1], kill_on_third_call)
mixtruth.Workspace(sys.argv[2]).curate_scan([sys.argv[3]] * 3)
"""


@pytest.mark.parametrize("step", ["_insert_scan", "_deduplicate_rows"])
def test_scan_killed_during_commit_is_rolled_back(workspace, tmp_path, step):
    workspace.curate_scan(examples.make_table().iloc[:1])
    workspace.curate_decide({"GSM1": "macrophage"})
    [soft] = examples.write_format("soft", tmp_path)
    killed = subprocess.run([sys.executable, "-c", KILLED_SCAN, step, workspace.path, soft])
    assert killed.returncode == -signal.SIGKILL
    assert count_rows(workspace) == [1, 1, 1, 1]
    workspace.curate_scan(soft)
    assert list(workspace.curate_export()["fine"]) == ["macrophage", "naive_b"]
