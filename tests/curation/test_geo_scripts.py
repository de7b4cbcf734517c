import pandas as pd

import mixtruth
from curation import find_samples, series_to_leaderboard


def test_gse60424_files_produce_leaderboard(shared, tmp_path):
    methods = ["--method", "quantiseq", "--method", "mcp_counter"]
    series_to_leaderboard.main(
        ["--data", str(shared), "--workspace", str(tmp_path), "--mixtures", "20", *methods]
    )
    workspace = mixtruth.Workspace(tmp_path)
    stored = workspace.sql(
        "SELECT value, cell_type, count(*) FROM profile_samples "
        "JOIN geo_characteristics ON sample = gsm AND tag = 'celltype' GROUP BY ALL ORDER BY ALL"
    )
    assert stored.to_numpy().tolist() == [
        ["B-cells", "b", 20],
        ["CD4", "cd4_t", 20],
        ["CD8", "cd8_t", 20],
        ["Monocytes", "monocyte", 20],
        ["NK", "nk", 14],
        ["Neutrophils", "neutrophil", 20],
    ]
    assert (
        workspace.sql("SELECT count(pearson) FILTER (pearson > 0.8) FROM leaderboard").iloc[0, 0]
        >= 2
    )


def test_exported_tables_reflect_review_decisions(shared, tmp_path):
    records = [shared / f"geo/files/soft/{gse}_family.soft.gz" for gse in ("GSE360", "GSE409")]
    path_options = ["--workspace", str(tmp_path / "workspace"), "--out", str(tmp_path)]
    find_samples.main([*map(str, records), *path_options])
    series = tmp_path / "array_series.tsv"
    assert list(pd.read_csv(series, sep="\t")["cell_types"]) == [
        "macrophage (14), myeloid_dendritic (14)"
    ]
    sheet = pd.read_csv(tmp_path / "review.tsv", sep="\t")
    sheet[:1].assign(decision="accept").to_csv(tmp_path / "review.tsv", sep="\t", index=False)
    find_samples.main([*path_options, "--decisions", str(tmp_path / "review.tsv")])
    assert pd.read_csv(series, sep="\t")["cell_types"][1] == "fibroblast (19)"
