"""Time and memory of training at the size of xCell's paper, on synthetic profiles.

    python benchmarks/training.py [--method xcell] [--scale 1]

1,800 samples of 64 cell types from 6 sources, half of them arrays, on 10,808 genes. Related types
share markers, and a gene's levels differ between sources and between samples.
"""

import argparse
import resource
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

import mixtruth
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles

SAMPLE_COUNT, TYPE_COUNT, SOURCE_COUNT, GENE_COUNT = 1800, 64, 6, 10_808
TYPES_PER_SOURCE = 32
MARKERS_PER_NODE = 120
EXCLUDED_GROUPS = ("leukocyte", "lymphocyte", "t", "monocytic", "granulocyte", "stromal", "other")


def generate_sources(n_samples: int, rng: np.random.Generator) -> list[Profiles]:
    types = [name for name in DEFAULT_TREE if name not in EXCLUDED_GROUPS]
    types = [name for name in types if name != "hematopoietic_progenitor"][:TYPE_COUNT]
    base = rng.normal(3, 2.2, GENE_COUNT)
    boosts = {node: np.zeros(GENE_COUNT) for node in DEFAULT_TREE}
    for boost in boosts.values():
        boost[rng.choice(GENE_COUNT, MARKERS_PER_NODE)] = rng.gamma(3, 1.2, MARKERS_PER_NODE)
    logs = {
        name: base + sum(boosts[node] for node in (name, *DEFAULT_TREE.get_ancestors(name)))
        for name in types
    }
    genes, sources = pd.Index([f"G{number}" for number in range(GENE_COUNT)]), []
    for number in range(SOURCE_COUNT):
        if number % 2 == 0:
            order = rng.permutation(types)
        source_types = order[:TYPES_PER_SOURCE] if number % 2 == 0 else order[TYPES_PER_SOURCE:]
        labels = np.resize(source_types, n_samples // SOURCE_COUNT)
        values = np.column_stack([logs[name] for name in labels]) + rng.normal(
            0, 0.6, (GENE_COUNT, 1)
        )
        frame = pd.DataFrame(np.exp2(values + rng.normal(0, 0.5, values.shape)), genes)
        frame = frame.rename(columns=str)
        expression = (
            Expression.from_frame(frame, "rnaseq", "fpkm")
            if number < SOURCE_COUNT // 2
            else Expression.from_frame(frame + 30, "array", "intensity")
        )
        samples = pd.DataFrame({"cell_type": labels}, frame.columns)
        sources.append(Profiles(f"source{number}", expression, samples))
    return sources


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", action="append", help="default: xcell")
    parser.add_argument("--scale", type=float, default=1, help="times the paper's samples")
    arguments = parser.parse_args(argv)

    sources = generate_sources(round(SAMPLE_COUNT * arguments.scale), np.random.default_rng(0))
    start = time.process_time()
    for source in sources:
        source.expression.to_frame().rank()
    ranking_seconds = time.process_time() - start

    for method in arguments.method or ["xcell"]:
        start = time.process_time()
        trained = mixtruth.train_references("synthetic", sources, methods=[method])
        seconds = time.process_time() - start
        peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{method}: {seconds:.1f} CPU s, {seconds / ranking_seconds:.1f} times what pandas "
            f"takes to rank the samples once; peak memory so far {peak_gigabytes:.2f} GB",
            *trained.notes,
            sep="\n  ",
        )


if __name__ == "__main__":
    main()
