"""Small synthetic studies of purified cells, and mixtures of the same cell types."""

import zlib

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles

GENES = pd.Index([f"GENE{index}X" for index in range(1500)], name="gene")
BASELINE_EXPRESSION = np.random.default_rng(0).lognormal(3, 1.3, len(GENES))


def get_marker_indices(cell_type):
    return np.random.default_rng(zlib.crc32(cell_type.encode())).choice(len(GENES), 40, False)


def make_true_profile(cell_type):
    values = BASELINE_EXPRESSION.copy()
    values[get_marker_indices(cell_type)] *= 30
    if DEFAULT_TREE.is_within(cell_type, "leukocyte"):
        values[get_marker_indices("leukocyte")] *= 10
    if cell_type in ("podocyte", "tubule"):
        # xCell scores a parent by its own gene set, so the subtypes must share markers.
        values[get_marker_indices("kidney")] *= 30
    return values * 1e6 / values.sum()


def make_study_tables(types, replicates=3, seed=0, study_effect=0.0):
    """Return genes x samples in TPM, and the sample table."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(types, replicates)
    values = np.column_stack([make_true_profile(label) for label in labels])
    values *= rng.lognormal(0, study_effect, (len(GENES), 1))
    values *= rng.lognormal(0, 0.15, values.shape)
    names = [f"s{seed}_{index}" for index in range(len(labels))]
    samples = pd.DataFrame({"sample": names, "cell_type": labels})
    return pd.DataFrame(values * 1e6 / values.sum(axis=0), GENES, names), samples


def to_profiles(values, samples, name="study", platform="rnaseq"):
    unit = "tpm" if platform == "rnaseq" else "intensity"
    return Profiles(
        name, Expression.from_frame(values, platform, unit), samples.set_index("sample")
    )


def make_study(types, name="study", **settings):
    return to_profiles(*make_study_tables(types, **settings), name)


def make_mixtures(types, n=30, seed=1):
    """Return genes x mixtures, and their fractions."""
    rng = np.random.default_rng(seed)
    fractions = pd.DataFrame(rng.dirichlet(np.ones(len(types)), n), columns=list(types))
    fractions = fractions.rename(index="m{}".format)
    values = np.column_stack([make_true_profile(name) for name in types]) @ fractions.to_numpy().T
    values *= rng.lognormal(0, 0.1, values.shape)
    return pd.DataFrame(values, GENES, fractions.index), fractions
