"""Training the tables of the regression on a user's atlas. No step is random."""

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.training.library import compute_length_trend
from mixtruth.profiles.pooling import has_umis
from mixtruth.references.reference import Tables
from mixtruth.references.training.data import TrainingData
from mixtruth.references.training.markers import TECHNICAL_GENES, merge_rankings

MARKERS_PER_BRANCH = 100
MARKERS_PER_PAIR = 25
NEIGHBOUR_COUNT = 2
# A steady gene exceeds this level in every type, and varies by less than this ratio.
MIN_STEADY_TPM = 20
MAX_STEADY_RATIO = 4


def build_atlas_tables(data: TrainingData, typical_content: np.ndarray) -> Tables:
    """Return the tables that `AtlasEstimator` reads.

    `typical_content` is the assumed mRNA per cell of each of `data.signature_types`.
    """
    markers, atlas = data.markers, data.markers.atlas
    rankings = [markers.rank_genes(x, MARKERS_PER_BRANCH) for x in markers.list_branches().values()]
    rankings += [
        markers.rank_genes([name], MARKERS_PER_PAIR, contrast_types=[neighbour])
        for name, neighbour in markers.find_closest_pairs(NEIGHBOUR_COUNT)
    ]
    genes = merge_rankings(rankings)
    tpm = atlas.expression / atlas.units_per_tpm
    tpm = tpm[~tpm.index.str.fullmatch(TECHNICAL_GENES)]
    minimum, maximum = tpm.min(axis=1), tpm.max(axis=1)
    is_steady = (minimum > MIN_STEADY_TPM) & (maximum < MAX_STEADY_RATIO * minimum)
    trend = compute_length_trend(genes, data.species)
    pairs = [
        (name, gene)
        for name in markers.types
        for gene in markers.rank_genes([name], MARKERS_PER_BRANCH).index.intersection(genes)
    ]
    content = _estimate_mrna_content(data, typical_content)
    return {
        "signature": tpm.loc[genes],
        "signature_sd": atlas.log_sd.loc[genes] * np.log(2),
        "signature_genes": pd.DataFrame({"length_trend": trend / (trend.std() or 1)}, genes),
        "signature_markers": pd.DataFrame(pairs, columns=["cell_type", "gene"]),
        "signature_content": pd.DataFrame({"content": content}, markers.types),
        "transcriptome": pd.DataFrame(
            {"maximum": maximum, "steady_level": tpm.mean(axis=1) * is_steady}, dtype=np.float32
        ),
    }


def _estimate_mrna_content(data: TrainingData, typical_content: np.ndarray) -> np.ndarray:
    """Return the geometric mean of the UMIs per cell and `typical_content`.

    UMIs per cell also reflect capture and sequencing depth, so they get half of the weight. Reads,
    and UMIs of different studies, reflect mostly depth, so they are not used.
    """
    if len(data.profile_sets) != 1 or not has_umis(data.profile_sets[0].samples):
        return typical_content
    counts = data.donor_counts
    if not counts.is_single_cell:
        return typical_content
    umis = counts.sum_by(counts.sums, "cell_type").sum() / counts.count_cells()
    ratios = umis.reindex(data.signature_types) / typical_content
    return typical_content * np.sqrt((ratios / ratios.median()).fillna(1).to_numpy())
