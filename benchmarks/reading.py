"""From a TSV to a result, beside `pandas.read_csv` alone; and the memory that a large file takes.

A sample is a real TPM profile times log-normal noise, written with three decimals.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import measure_cpu_seconds

import mixtruth
from mixtruth.core.conversion import convert_expression
from mixtruth.io.expression.reader import read_expression


def read_real_profiles(data: Path, n_genes: int) -> pd.DataFrame:
    path = data / "data/cohorts/monaco_pbmc/expression.parquet"
    real = pd.read_parquet(path).set_index("gene")
    return real.loc[real.mean(axis=1).nlargest(n_genes).index].sort_index()


def write_cohort(real: pd.DataFrame, n_samples: int, path: Path) -> None:
    """Write in chunks of genes, so that writing does not determine peak memory."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write("\t".join(["gene", *(f"sample_{i}" for i in range(n_samples))]).encode() + b"\n")
        for start in range(0, len(real), 1000):
            part = real.iloc[start : start + 1000]
            values = part.to_numpy(float).T[np.arange(n_samples) % real.shape[1]]
            values = (values * rng.lognormal(sigma=0.3, size=values.shape)).round(3)
            table = pa.table([part.index.tolist(), *values], names=[""] * (n_samples + 1))
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter="\t", quoting_style="none"
            )
            pyarrow.csv.write_csv(table, file, options)


def convert_to_tpm(source: object) -> None:
    for _ in convert_expression(read_expression(source), "linear").iterate_blocks():
        pass


def compare_readers(path: Path, methods: Sequence[str]) -> pd.DataFrame:
    read_csv = partial(pd.read_csv, path, sep="\t", index_col=0)
    calls = {
        "pandas.read_csv": read_csv,
        "frame to TPM": partial(convert_to_tpm, read_csv().copy()),
        "file to TPM": partial(convert_to_tpm, path),
        **{f"file to {name}": partial(mixtruth.deconvolve, path, name) for name in methods},
    }
    seconds = pd.Series({name: measure_cpu_seconds(call) for name, call in calls.items()})
    return pd.DataFrame({"cpu_seconds": seconds, "times_read_csv": seconds / seconds.iloc[0]})


def measure_peak_gigabytes(path: Path, method: str) -> float:
    out = path.with_name("result.tsv")
    command = ["deconvolve", str(path), "--method", method, "--out", str(out)]
    subprocess.run([sys.executable, "-m", "mixtruth", *command], check=True)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="the public data")
    parser.add_argument("--methods", nargs="+", default=["mixtruth", "quantiseq", "xcell"])
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--memory", action="store_true", help="measure one process's peak instead")
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "cohort.tsv")
        write_cohort(read_real_profiles(arguments.data, arguments.genes), arguments.samples, path)
        if arguments.memory:
            print(f"Peak memory: {measure_peak_gigabytes(path, arguments.methods[0]):.2f} GB")
        else:
            print(compare_readers(path, arguments.methods).round(2).to_string())


if __name__ == "__main__":
    main()
