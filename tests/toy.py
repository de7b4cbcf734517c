"""A small synthetic cohort with known truth, and reference files for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

TYPES = ["b", "cd4_t", "cd8_t", "nk"]
EDGE_CASE_SAMPLE_NAMES = ["001", "NA", "1e5", "=A1", "<b>", "O'Neil"]


@dataclass
class ToyCohort:
    expression: pd.DataFrame
    truth: pd.DataFrame
    directory: Path

    @property
    def file_arguments(self):
        return [self.directory / "expression.tsv", "--truth", self.directory / "truth.tsv"]

    @property
    def methods(self):
        return [f"epic:{self.directory}/signature.tsv", f"mcp_counter:{self.directory}/markers.gmt"]

    @property
    def method_arguments(self):
        return [part for method in self.methods for part in ("--method", method)]

    def add_to_workspace(self, workspace, name="toy", **settings):
        defaults = {"truth": self.directory / "truth.tsv", "unit": "tpm"}
        return workspace.add_dataset(name, self.expression, **defaults | settings)


def make_toy_cohort(directory, n_samples=12, seed=0):
    rng = np.random.default_rng(seed)
    genes = pd.Index([f"GENE{index}X" for index in range(200)], name="gene")
    signature = np.random.default_rng(0).lognormal(3, 1, (len(genes), len(TYPES)))
    markers = {cell_type: genes[index:80:4] for index, cell_type in enumerate(TYPES)}
    for index in range(len(TYPES)):
        signature[index:80:4, index] *= 50
    signature *= 1e6 / signature.sum(axis=0)

    samples = pd.Index(
        [*EDGE_CASE_SAMPLE_NAMES, *(f"s{index}" for index in range(n_samples))][:n_samples]
    )
    truth = pd.DataFrame(rng.dirichlet(np.ones(4), n_samples), samples.rename("sample"), TYPES)
    mixtures = signature @ truth.to_numpy().T * rng.lognormal(0, 0.2, (len(genes), n_samples))
    expression = pd.DataFrame(mixtures * 1e6 / mixtures.sum(axis=0), genes, samples)

    directory.mkdir(parents=True, exist_ok=True)
    expression.to_csv(directory / "expression.tsv", sep="\t")
    truth.to_csv(directory / "truth.tsv", sep="\t")
    pd.DataFrame(signature, genes, TYPES).to_csv(directory / "signature.tsv", sep="\t")
    lines = ("\t".join([cell_type, "toy", *names]) for cell_type, names in markers.items())
    (directory / "markers.gmt").write_text("\n".join(lines) + "\n")
    return ToyCohort(expression, truth, directory)


def count_table_rows(workspace):
    """Return the row count of every table, to assert that a workspace is unchanged."""
    tables = workspace.sql("SELECT table_name FROM duckdb_tables()")["table_name"]
    query = " UNION ALL ".join(f"SELECT '{name}', count(*) FROM {name}" for name in tables)
    return dict(workspace.sql(query).itertuples(index=False))


def load_mlflow_runs(workspace, uri=None):
    """Return the MLflow client and its runs by `warehouse_id`."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or f"sqlite:///{workspace.path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("mixtruth").experiment_id])
    assert len({run.data.tags["warehouse_id"] for run in runs}) == len(runs)
    return client, {run.data.tags["warehouse_id"]: run for run in runs}
