import mixtruth
from mixtruth.workflows.demo import LEAKAGE_WARNING


def test_demo_runs_offline_and_is_idempotent(cli, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path / "empty"))
    monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path / "empty"))
    workspace = mixtruth.Workspace(tmp_path / "demo")
    result = cli("demo", "--workspace", workspace.path)
    assert result.code == 0
    assert LEAKAGE_WARNING in " ".join(result.err.split())
    assert "Try next" in result.err
    assert "mcp_counter" in (workspace.path / "demo.html").read_text(encoding="utf-8")
    assert (workspace.path / "mlflow.db").is_file()

    leaderboard = workspace.sql("SELECT * FROM leaderboard WHERE reference = 'builtin'")
    algorithms = "mixtruth xcell cibersort cibersortx epic quantiseq mcp_counter bayesprism music"
    assert set(leaderboard["method"]) == set(algorithms.split())
    assert leaderboard["rank"].notna().all()
    assert leaderboard["leakage"].notna().all()
    assert leaderboard["pearson"].min() > 0.5

    assert cli("demo", "--workspace", workspace.path).out == result.out
    query = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM benchmarks)"
    assert workspace.sql(query).values.tolist() == [[18, 1]]
