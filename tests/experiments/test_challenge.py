import numpy as np

import mixtruth
from experiments import challenge
from mixtruth.core.cell_types import FINE
from mixtruth.profiles.builtin import load_builtin_profiles


def write_scrambled_signature(path):
    """Write the built-in profiles of the fine types, each with its genes in a random order."""
    profiles = load_builtin_profiles()
    means = profiles.expression.to_frame().T.groupby(profiles.samples["cell_type"]).mean().T
    means[list(FINE)].iloc[::10].apply(np.random.default_rng(0).permutation).to_csv(path)


def test_trained_method_outranks_scrambled_signature_at_both_levels(shared, tmp_path, capsys):
    directory = tmp_path / "workspace"
    write_scrambled_signature(baseline := tmp_path / "scrambled.csv")
    methods = ["--method", f"epic:{baseline}", "--method", "epic:builtin"]
    options = [*methods, "--bootstraps", "20"]
    challenge.main(["--data", str(shared / "data"), "--workspace", str(directory), *options])
    assert "not the Challenge's own samples" in capsys.readouterr().out
    workspace = mixtruth.Workspace(directory)
    assert workspace.sql("SELECT sum(n_samples), count(*) FROM datasets").values.tolist() == [
        [236, 8]
    ]
    leaderboard = workspace.sql("SELECT * FROM leaderboard JOIN benchmarks USING (benchmark_id)")
    for level in ("coarse", "fine"):
        rows = leaderboard[leaderboard["level"] == level].set_index("reference")
        epic, baseline_row = rows.loc["builtin"], rows.loc["scrambled.csv"]
        assert epic["rank"] < baseline_row["rank"]
        assert epic["pearson"] > 0.5
        assert baseline_row["pearson"] < 0.3
        assert baseline_row["bayes_factor"] > 3
