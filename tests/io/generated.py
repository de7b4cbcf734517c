"""Generated expression on real gene symbols."""

import numpy as np
import pandas as pd

from mixtruth.core.files import DATA_DIRECTORY


def list_coding_genes(count, seed=0):
    genes = pd.read_parquet(DATA_DIRECTORY / "genes/genes.parquet").query("coding and length > 0")
    return genes.symbol.sample(count, random_state=seed).sort_values().tolist()


def generate_tpm(gene_count=300, sample_count=4, seed=0):
    """Return log-normal profiles in which a fifth of the genes is not detected."""
    rng = np.random.default_rng(seed)
    means = rng.lognormal(2, 2, (gene_count, 1)) * (rng.random((gene_count, 1)) > 0.2)
    values = means * rng.lognormal(0, 0.5, (gene_count, sample_count))
    samples = [f"S{number + 1}" for number in range(sample_count)]
    return pd.DataFrame(values, pd.Index(list_coding_genes(gene_count), name="gene"), samples)
