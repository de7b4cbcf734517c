"""Bootstrap scoring through `rank_methods`, beside NumPy vectorised over methods and types.

Both compute Pearson and Spearman for 1,000 bootstraps x 20 methods x 8 types x 6 datasets x 96
samples. Ours also aligns the tables and gives RMSE, intervals and the leaderboard.
"""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits
from timing import measure_cpu_seconds

from mixtruth.core.cell_types import COARSE
from mixtruth.core.truth import Truth
from mixtruth.scoring.ranking import Ranking, rank_methods


def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first = first - first.mean(axis=-1, keepdims=True)
    second = second - second.mean(axis=-1, keepdims=True)
    return (first * second).sum(axis=-1) / np.sqrt((first**2).sum(-1) * (second**2).sum(-1))


def bootstrap_with_numpy(estimates: np.ndarray, truth: np.ndarray, bootstraps: int) -> np.ndarray:
    """Return draws x metrics x methods from datasets x methods x types x samples estimates."""
    generator = np.random.default_rng(0)
    scores = np.zeros((bootstraps, 2, estimates.shape[1]))
    for draw in range(bootstraps):
        for predicted, measured in zip(estimates, truth, strict=True):
            rows = generator.integers(truth.shape[-1], size=truth.shape[-1])
            x, y = predicted[..., rows], measured[..., rows]
            scores[draw, 0] += correlate(x, y).mean(axis=-1)
            scores[draw, 1] += correlate(rankdata(x, axis=-1), rankdata(y, axis=-1)).mean(axis=-1)
    return scores / len(truth)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstraps", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=96)
    arguments = parser.parse_args(argv)

    generator = np.random.default_rng(0)
    truth = generator.dirichlet(np.ones(8), size=(6, arguments.samples)).transpose(0, 2, 1)
    noise = generator.normal(scale=0.1, size=(6, 20, *truth.shape[1:]))
    estimates = np.maximum(truth[:, None] + noise, 0)  # clipping makes ties, as real methods do

    def build_table(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values.T, columns=COARSE).rename(index="sample{}".format)

    def run_ranking(consensus: bool) -> Ranking:
        return rank_methods(
            predictions, truths, kinds=kinds, bootstraps=arguments.bootstraps, consensus=consensus
        )

    truths = {f"dataset{d}": Truth(build_table(truth[d])) for d in range(6)}
    predictions = {
        (f"method{m}", f"dataset{d}"): build_table(estimates[d, m])
        for m in range(20)
        for d in range(6)
    }
    kinds = dict.fromkeys((method for method, _ in predictions), "fraction")
    with threadpool_limits(1):
        run_ranking(True)  # loads the compiled kernels
        peer_seconds = measure_cpu_seconds(
            lambda: bootstrap_with_numpy(estimates, truth, arguments.bootstraps), 1
        )
        print(f"{'NumPy and rankdata':32}{peer_seconds:8.3f} s")
        for label, consensus in (("rank_methods", False), ("rank_methods with consensus", True)):
            seconds = measure_cpu_seconds(lambda consensus=consensus: run_ranking(consensus), 3)
            print(f"{label:32}{seconds:8.3f} s{peer_seconds / seconds:8.0f}x")


if __name__ == "__main__":
    main()
