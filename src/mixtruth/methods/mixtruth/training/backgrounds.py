"""Profiles of the cells that have no output: parenchyma of normal tissues, and real tumours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.training.library import HETEROGENEOUS_TYPES, Library, scale_profiles
from mixtruth.references.training.sources import Source

# A gene counts as a marker where a component exceeds the purified backgrounds by this factor.
MARKER_RATIO = 8
# Many cancers express some genes of these types, which the model must learn to expect. Bulk
# backgrounds are selected for low collagen instead.
MESENCHYMAL_TYPES = ("fibroblast", "pericyte")


def add_backgrounds(
    library: Library, purified: Sequence[Source], bulk: Sequence[Source]
) -> Library:
    """Return `library` with backgrounds, whose labels name their lineages.

    Samples of `bulk` contain leukocytes and vessels, so the markers of those are capped at the
    level of cancer lines and `purified` cells.
    """
    sources = [*purified, *bulk]
    values = scale_profiles(np.vstack([x.on_genes(library.genes).values.T for x in sources]))
    cancers = library.profiles[library.component_shares[:, library.components.index("cancer")] == 1]
    values = np.where(np.isnan(values), np.median(cancers, axis=0), values)

    purified_count = sum(len(source.labels) for source in purified)
    baseline = np.quantile(np.vstack([cancers, values[:purified_count]]), 0.75, axis=0)
    levels = np.expm1(library.average_by_component(np.log1p(library.profiles)))
    is_contaminant = ~np.isin(library.components, (*HETEROGENEOUS_TYPES, *MESENCHYMAL_TYPES))
    is_marker = levels[is_contaminant].max(axis=0) > MARKER_RATIO * (baseline + 1)
    values[purified_count:] = values[purified_count:].clip(
        max=np.where(is_marker, baseline, np.inf)
    )

    lineages = pd.Series(np.concatenate([source.labels for source in sources]))
    weights = lineages.map(lineages.value_counts()).to_numpy(float) ** -0.5
    return replace(
        library,
        backgrounds=scale_profiles(values).astype(np.float32),
        background_weights=weights / weights.sum(),
    )
