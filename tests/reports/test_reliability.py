import pandas as pd

from curation import trust_table


def test_excludes_small_and_leaking_cohorts(shared, tmp_path):
    cohorts = [f"--cohort={name}" for name in ("hoek_pbmc", "racle_melanoma")]
    methods = ["--method=quantiseq", "--method=mcp_counter"]
    out = tmp_path / "reliability.tsv"
    paths = [f"--data={shared / 'data'}", f"--workspace={tmp_path}", f"--out={out}"]
    trust_table.main([*cohorts, *methods, *paths])
    table = pd.read_csv(out, sep="\t")
    assert set(table["method"]) == {"mcp_counter"}
    assert set(table["n_cohorts"]) == {1}
    assert list(table) == list(pd.read_csv(trust_table.DEFAULT_OUTPUT_PATH, sep="\t"))
