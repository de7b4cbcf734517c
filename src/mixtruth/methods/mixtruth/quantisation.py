"""Quantisation of the model's matrices, which reduces the size of a stored reference."""

import numpy as np
import pandas as pd


def quantise_matrix(matrix: np.ndarray, level_count: int = 500) -> pd.DataFrame:
    """Round `matrix` to at most `level_count` levels, which compress well."""
    step = 2 ** np.ceil(np.log2(np.abs(matrix).max() / (level_count / 2)))
    return pd.DataFrame(np.round(matrix / step) * step + 0, dtype=np.float32).rename(columns=str)
