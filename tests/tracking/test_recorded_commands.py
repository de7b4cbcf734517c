"""Training and curation scans are MLflow runs."""

import pandas as pd

import mixtruth
from tests.purified import make_mixtures, make_study_tables
from tests.toy import load_mlflow_runs

TYPES = ["b", "nk", "monocyte"]


def test_training_is_a_run_and_leads_to_each_accession(tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    values, samples = make_study_tables(TYPES)
    accessions = [f"GSM{index + 1}" for index in range(len(samples))]
    workspace.add_profiles("GSE1", values, samples=samples.assign(gsm=accessions), unit="tpm")
    workspace.train("custom", profiles="GSE1", methods="epic")
    assert sorted(workspace.sql("FROM reference_samples")["gsm"]) == accessions
    run = load_mlflow_runs(workspace)[1]["study-1"]
    assert run.info.run_name == "training custom"
    assert run.data.metrics == {"n_samples": 9, "n_cell_types": 3}

    workspace.deconvolve(make_mixtures(TYPES)[0], "epic:custom", unit="tpm", save="mixtures")
    workspace.remove_reference("custom")
    workspace.remove_profiles("GSE1")
    origins = workspace.query("reference_origins", run_id=1)
    assert (sorted(origins["gsm"]), set(origins["gse"])) == (accessions, {"GSE1"})


def test_curation_scan_is_a_run(tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    table = pd.DataFrame({"gsm": ["GSM1", "GSM2"], "source_name": ["sorted NK cells", "liver"]})
    [counts] = workspace.curate_scan(table).sources.to_dict("records")
    run = load_mlflow_runs(workspace)[1]["study-1"]
    assert run.info.run_name == "curation scan 1"
    assert run.data.metrics["n_samples"] == 2
    assert run.data.metrics["n_labelled"] == counts["labelled"] == 1
