"""BayesPrism's expression per cell type in pseudo-bulk, where the true values are known.

    python curation/check_cell_type_expression.py --data ../shared/data

Half of an atlas's patients train the reference, and each other patient's cells are summed to one
sample; then the halves swap. A score is the Pearson correlation across samples between a gene's
estimated and true log expression within a type. The baseline takes the bulk value as the estimate.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.recording import record_tables

ATLASES = ("single_cell/lee_colorectal", "single_cell/kim_lung")
MERGED_TYPES = {
    **dict.fromkeys(["cd4_t", "cd8_t", "regulatory_t", "gamma_delta_t", "naive_cd4_t"], "t"),
    **dict.fromkeys(["naive_cd8_t", "memory_cd8_t", "memory_cd4_t"], "t"),
    **dict.fromkeys(["macrophage", "monocyte", "myeloid_dendritic"], "monocytic"),
    "pericyte": "fibroblast",
}
TYPES = ["b", "plasma", "t", "monocytic", "fibroblast", "endothelial", "cancer"]
SHARE_BINS = [0, 0.1, 0.25, 0.5, 0.75, 1.01]
MIN_MEAN_CPM = 20
MIN_SAMPLE_COUNT = 8


def read_sums(directory: Path) -> pd.DataFrame:
    """Return UMI counts as (patient, cell type) x genes."""
    if (path := directory / "cells.h5ad").exists():
        import anndata

        cells = anndata.read_h5ad(path)
        counts, labels = cells.to_df().astype(float), cells.obs.astype(str)
    else:
        counts = pd.read_parquet(directory / "expression.parquet").set_index("gene").T
        labels = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample")
    types = labels["cell_type"].replace(MERGED_TYPES)
    return counts.groupby([labels["patient"], types.where(types.isin(TYPES))]).sum()


def to_log_cpm(values: pd.DataFrame) -> pd.DataFrame:
    return np.log2(1 + 1e6 * values / values.sum())


def score_genes(
    workspace: mixtruth.Workspace, name: str, training: pd.DataFrame, truth: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Yield, for each cell type, each gene's share, its score and the baseline's."""
    labels = training.index.to_frame(index=False).rename(index=str).rename_axis("sample")
    profiles = training.set_axis(labels.index).T
    options = {"methods": ["bayesprism"], "unit": "umi", "check": False}
    trained = workspace.train(name, profiles, samples=labels.reset_index(), **options)
    bulk = truth.groupby("patient").sum().T
    estimate = mixtruth.deconvolve(bulk, "bayesprism", reference=trained["bayesprism"], unit="umi")
    expression = estimate.cell_type_expression
    for cell_type in truth.index.unique("cell_type").intersection(list(expression)):
        estimated = expression.compute_profiles(cell_type, min_gene_share=0).dropna(axis=1)
        measured = truth.xs(cell_type, level="cell_type").T
        samples = estimated.columns.intersection(measured.columns)
        if len(samples) < MIN_SAMPLE_COUNT:
            continue
        genes = estimated.index[estimated.mean(axis=1) > MIN_MEAN_CPM].intersection(bulk.index)
        expected = to_log_cpm(measured[samples]).loc[genes]
        columns = {
            "share": expression.gene_shares.loc[genes, cell_type],
            "pearson": expected.corrwith(np.log2(1 + estimated), axis=1),
            "bulk_pearson": expected.corrwith(to_log_cpm(bulk), axis=1),
        }
        yield pd.DataFrame(columns).dropna().assign(cell_type=cell_type)


def main(argv: Sequence[str] | None = None) -> pd.DataFrame:
    parser = build_parser(__doc__, ATLASES)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, ATLASES)
    workspace, tables = mixtruth.Workspace(arguments.workspace), []
    for path in ATLASES:
        sums, atlas = read_sums(arguments.data / path), Path(path).name
        halves = sums.index.get_level_values("patient").factorize()[0] % 2
        for half in (0, 1):
            training, truth = sums[halves == half], sums[halves != half]
            scores = score_genes(workspace, f"{atlas}_half_{half}", training, truth)
            tables += [table.assign(atlas=atlas) for table in scores]
    genes = pd.concat(tables)
    bins = pd.cut(genes["share"], SHARE_BINS, right=False).rename("share_bin")
    summary = genes.groupby(["atlas", bins]).agg(
        pair_count=("pearson", "size"),
        pearson=("pearson", "median"),
        bulk_pearson=("bulk_pearson", "median"),
    )
    record_tables(workspace, "cell type expression", {"By share": summary}, {})
    print(summary.round(2).to_string())
    return summary


if __name__ == "__main__":
    main()
