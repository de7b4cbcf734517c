"""Ontology labels, species and rule sets in a workspace."""

import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

import mixtruth
from tests.assertions import get_codes, raises_code

RULES = """
name = "liver"
extends = "mixtruth"

[[rule]]
id = "parenchymal"
cell_type = "hepatocyte"
pattern = 'parenchymal cells'
"""


def make_samples(*sources, **columns):
    accessions = [f"GSM{number}" for number in range(1, len(sources) + 1)]
    return pd.DataFrame({"gsm": accessions, "gse": "GSE1", "source_name": sources} | columns)


def list_exported(workspace, **options):
    return list(workspace.curate_export(**options)["gsm"])


@pytest.fixture
def rule_file(tmp_path):
    path = tmp_path / "liver.toml"
    path.write_text(RULES)
    return path


def test_sql_selects_by_ancestors(workspace):
    sources = ["healthy bronchial epithelial cells", "asthma bronchial epithelial cells"]
    workspace.curate_scan(make_samples(*sources, "healthy keratinocytes", "healthy lung"))
    selected = workspace.sql(
        "SELECT gsm FROM geo_sample_attributes WHERE is_a(cell_type_id, 'epithelial cell') "
        "AND is_a(tissue_id, 'UBERON:0002048') AND disease_id = 'control'"
    )
    assert list(selected["gsm"]) == ["GSM1"]
    evidence = workspace.sql("FROM geo_attribute_evidence WHERE gsm = 'GSM2'")
    assert evidence.set_index("attribute")["evidence"]["disease"] == 'source_name "asthma" (name)'


def test_mouse_samples_require_species(workspace):
    scan = workspace.curate_scan(make_samples("B cells", "B cells", gpl=["GPL570", "GPL1261"]))
    assert list(get_codes(scan.notes)) == ["other_species"]
    assert list_exported(workspace) == ["GSM1"]
    assert list_exported(workspace, species="mouse") == ["GSM2"]
    assert list(workspace.curate_export("series", species="mouse")["n_samples"]) == [1]
    [annotation_id] = workspace.curate_review(species="mouse")["annotation_id"]
    workspace.curate_decide({annotation_id: "reject"})
    assert (list_exported(workspace), list_exported(workspace, species="mouse")) == (["GSM1"], [])


def test_assumed_species_survives_relabelling(workspace):
    workspace.curate_scan(make_samples("B cells", "human B cells"), species="rat")
    workspace.curate_scan()
    assert (list_exported(workspace, species="rat"), list_exported(workspace)) == (
        ["GSM1"],
        ["GSM2"],
    )


def test_gse13_exports_mouse_b_lineage(workspace, shared):
    workspace.curate_scan(shared / "geo/files/soft/GSE13_family.soft.gz")
    exported = workspace.curate_export(species="mouse")
    assert exported["cell_type"].value_counts().to_dict() == {"b_progenitor": 33, "b": 21}
    assert set(exported["tissue"]) == {"bone marrow"}
    assert workspace.curate_export().empty


def test_gse60424_separates_healthy_donors(workspace, shared):
    workspace.curate_scan(shared / "geo/files/matrix/GSE60424_series_matrix.txt.gz")
    pairs = workspace.sql(
        "SELECT DISTINCT value, disease_id = 'control' FROM geo_sample_attributes "
        "JOIN geo_characteristics USING (gsm) WHERE tag = 'diseasestatus'"
    )
    assert all(is_control == (status == "Healthy Control") for status, is_control in pairs.values)
    assert len(pairs) > 4


def test_series_summary_is_weak_evidence_in_bulk_sources(workspace, tmp_path):
    path = tmp_path / "GEOmetadb.sqlite"
    series = {"gse": ["GSE1"], "summary": "Kidney biopsies in lupus nephritis"}
    samples = {"gsm": ["GSM1", "GSM2", "GSM3"], "source_name_ch1": ["patient 1", "biopsy", "skin"]}
    with closing(sqlite3.connect(path)) as connection:
        pd.DataFrame(series | {"submission_date": "2015-01-05"}).to_sql("gse", connection)
        pd.DataFrame(samples | {"series_id": "GSE1"}).to_sql("gsm", connection)
    workspace.curate_scan(path)
    attributes = workspace.sql("SELECT tissue, disease FROM geo_sample_attributes ORDER BY gsm")
    assert attributes.fillna("").to_numpy().tolist() == [
        ["kidney", "lupus nephritis"],
        ["kidney", ""],
        ["skin of body", ""],
    ]
    [submission_date] = workspace.sql("SELECT submission_date FROM geo_series").iloc[0]
    assert submission_date.date() == date(2015, 1, 5)


def test_workspace_remembers_its_rules(workspace, rule_file):
    workspace.curate_scan(make_samples("parenchymal cells"), rules=rule_file)
    rule_file.unlink()
    workspace.curate_scan()
    workspace.curate_scan(make_samples("parenchymal cells", "parenchymal cells")[1:])
    assert list_exported(workspace) == ["GSM1", "GSM2"]
    workspace.curate_scan(rules="mixtruth")
    assert list_exported(workspace) == []


def test_unstored_rules_are_not_replaced_by_the_default(workspace, rule_file):
    workspace.curate_scan(make_samples("parenchymal cells"), rules=rule_file)
    workspace.sql("UPDATE geo_scans SET rules_source = NULL, rules_text = NULL", write=True)
    with raises_code("unknown_rule_set", "liver@"):
        workspace.curate_scan()


def test_dry_run_shows_changes_and_stores_nothing(workspace, rule_file, cli):
    workspace.curate_scan(make_samples("parenchymal cells", "monocytes"))
    [change] = workspace.curate_scan(rules=rule_file, dry_run=True).changes.iloc
    assert list(change[["old_status", "new_type", "n_samples"]]) == ["unmatched", "hepatocyte", 1]
    result = cli("curate", "scan", "--rules", rule_file, "--dry-run", "--workspace", workspace.path)
    assert "hepatocyte" in result.out
    workspace.curate_scan()
    assert list_exported(workspace) == ["GSM2"]


def test_user_rule_does_not_label_tumours(rule_file):
    table = make_samples(
        *["parenchymal cells"] * 2,
        "malignant parenchymal cells",
        characteristics=["tumor status: Non-tumor", "tumor status: Tumor", ""],
    )
    statuses = mixtruth.curate_label(table, rules=rule_file)["label_status"]
    assert list(statuses) == ["labelled", "excluded", "excluded"]


def test_label_keeps_existing_columns_and_is_idempotent():
    table = make_samples("monocytes", "HepG2", sex=["F", ""], age=[30, 40], treatment=["LPS", ""])
    labelled = mixtruth.curate_label(table)
    pd.testing.assert_frame_equal(labelled[table.columns], table)
    assert list(labelled["age_years"]) == [30, 40]
    columns = ["coarse", "organism", "cell_type_id", "tissue_id", "disease_id", "cell_line"]
    pd.testing.assert_frame_equal(mixtruth.curate_label(labelled)[columns], labelled[columns])
