"""The purified profiles that ship with mixtruth, built by the scripts in curation/."""

from functools import cache

import pandas as pd
import pyarrow.parquet as pq

from mixtruth.core.expression import Expression
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.purified import Profiles
from mixtruth.core.species import BUILTIN_MOUSE, Species

BUILTIN_DIRECTORY = DATA_DIRECTORY / "builtin"


def load_builtin_profiles(name: str = "builtin") -> Profiles:
    """Return study-corrected TPM of protein-coding genes. The column `source` names the study."""
    values, samples = _read_tables(name)
    species: Species = "mouse" if name == BUILTIN_MOUSE else "human"
    expression = Expression.from_frame(values, "rnaseq", "tpm", species=species)
    return Profiles(name, expression, samples.copy())


@cache
def _read_tables(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    samples = pd.read_csv(DATA_DIRECTORY / name / "profiles.tsv", sep="\t", index_col="sample")
    values = pq.ParquetFile(DATA_DIRECTORY / name / "profiles.parquet").read().to_pandas()
    return values[samples.index], samples
