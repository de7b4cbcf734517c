"""The single-cell methods through `mixtruth.deconvolve`, and a reference from many cells.

The job is 100 islet samples against a pancreas atlas, on one thread. The R originals' CPU seconds
are constants that were measured on another machine, so those ratios are not from the same run.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from timing import measure_cpu_seconds

import mixtruth

R_SECONDS = {"bayesprism": 16 + 18, "music": 42, "bisque": 23, "dwls": 4900}
"""For `bayesprism`, InstaPrism's two fits."""
GIBBS_STEPS, TIMED_GIBBS_STEPS = 1000, 5
PEER_PROGRAM = """
import sys, time, numpy as np, pandas as pd
from pybayesprism.gibbs import GibbsSampler
inputs, steps = np.load(sys.argv[1]), np.arange(int(sys.argv[2]) + 1)  # it runs max(steps)
counts, profiles = inputs["counts"], pd.DataFrame(inputs["profiles"])
start = time.process_time()
GibbsSampler.sample_Z_theta_n(counts, profiles, 1, steps, 0)
GibbsSampler.sample_theta_n(counts, profiles, 1, steps, 0)
print(time.process_time() - start)
"""


def time_gibbs_sampler(python: str, bulk: pd.DataFrame, profiles: pd.DataFrame) -> float:
    """Return pybayesprism's CPU seconds for both chains, scaled from a few steps of one sample."""
    genes = profiles.index.intersection(bulk.index)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "inputs.npz")
        counts = bulk.loc[genes].iloc[:, 0].to_numpy(int)
        np.savez(path, counts=counts, profiles=profiles.loc[genes].to_numpy().T)
        command = [python, "-c", PEER_PROGRAM, str(path), str(TIMED_GIBBS_STEPS)]
        seconds = float(subprocess.check_output(command).split()[-1])
    return seconds * GIBBS_STEPS / TIMED_GIBBS_STEPS * bulk.shape[1]


def write_cells(cells: anndata.AnnData, cell_count: int, path: Path) -> None:
    """Write `cell_count` resampled cells of 50 donors in batches, which keeps memory low."""
    import h5py

    rng = np.random.default_rng(0)
    rows, matrix = rng.integers(len(cells), size=cell_count), sparse.csr_matrix(cells.X)
    annotations = pd.DataFrame(
        {"cell_type": cells.obs["cell_type"].to_numpy()[rows], "donor": np.arange(cell_count) % 50}
    )
    anndata.AnnData(obs=annotations.astype(str).rename(index=str), var=cells.var).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, cell_count, 20_000):
            batch = matrix[rows[start : start + 20_000]]
            batch.indptr = batch.indptr.astype(np.int64)
            if start:
                anndata.io.sparse_dataset(file["X"]).append(batch)
            else:
                anndata.io.write_elem(file, "X", batch)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared"), help="the public data")
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has pybayesprism")
    parser.add_argument("--cells", type=int, help="instead, train on this many cells")
    arguments = parser.parse_args(argv)
    tissues = arguments.data / "data/tissues"
    cells = anndata.read_h5ad(tissues / "single_cell/baron_pancreas/cells.h5ad")
    cells.obs["donor"] = (np.arange(len(cells)) % 3).astype(str)

    with tempfile.TemporaryDirectory() as directory:
        train = partial(
            mixtruth.Workspace(directory).train,
            methods=list(R_SECONDS),
            own_types=True,
            unit="umi",
            check=False,
        )
        if arguments.cells:
            write_cells(cells, arguments.cells, path := Path(directory, "cells.h5ad"))
            start = time.process_time()
            train("large", path)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(f"{arguments.cells:,} cells: {time.process_time() - start:.0f} s, {peak:.1f} GB")
            return
        trained = train("pancreas", cells)

    bulk = pd.read_parquet(tissues / "cohorts/fadista_islets/expression.parquet").set_index("gene")
    bulk = bulk.iloc[:, np.arange(100) % bulk.shape[1]].set_axis(map(str, range(100)), axis=1)
    for method, r_seconds in R_SECONDS.items():
        seconds = measure_cpu_seconds(
            partial(mixtruth.deconvolve, bulk, method, reference=trained[method], unit="counts")
        )
        print(f"{method}: {seconds:.2f} s, {r_seconds / seconds:,.0f}x R")
        if method == "bayesprism" and arguments.peers:
            peer_seconds = time_gibbs_sampler(
                arguments.peers, bulk, trained[method].tables["profiles"]
            )
            print(f"pybayesprism: {peer_seconds:,.0f} s, {peer_seconds / seconds:,.0f}x ours")


if __name__ == "__main__":
    main()
