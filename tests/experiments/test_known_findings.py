import mixtruth
from experiments import known_findings


def test_published_findings_are_recovered(shared, tmp_path):
    workspace = mixtruth.Workspace(tmp_path / "workspace")
    known_findings.main(["--data", str(shared / "data"), "--workspace", str(workspace.path)])
    cd8 = workspace.sql("FROM group_differences WHERE cell_type = 'cd8_t'").iloc[0]
    assert (cd8["group"], cd8["baseline"]) == ("responder", "non_responder")
    assert cd8["low"] > 0
    beta = workspace.sql("FROM associations WHERE cell_type = 'beta'").iloc[0]
    assert beta["high"] < 0
    for row in (cd8, beta):
        assert row["p_adjusted"] < 0.05
        assert row["holds_as_ratio"]
