"""Flags: the reasons why a sample's estimate is unreliable."""

from collections.abc import Mapping

import numpy as np

from mixtruth.core.expression import Tissue
from mixtruth.methods.contrasts import MAX_BLOOD_SCORE, MIN_SOLID_SCORE, Contrast
from mixtruth.methods.mixtruth.panel import Encoder

TOO_FEW_GENES = "too few of the model's genes have a value"
NO_EXPRESSION = "none of the model's genes is expressed"
POOR_FIT = "unlike any mixture of known cells: check the gene ids"
DROPOUTS = (
    "genes that every cell expresses are 0: there are too few reads, the gene ids are wrong, "
    "or unmeasured genes are given as 0 and should be omitted"
)
MOUSE = (
    "resembles mouse expression under human gene ids: give the original mouse ids, or a reference "
    "trained on mouse cells"
)
LYMPHOMA = (
    "resembles a lymphoma or reactive lymphoid tissue (proliferating, and rich in B cells): "
    "malignant lymphocytes are counted as normal ones, not as cancer"
)
LEUKAEMIA = (
    "resembles a leukaemia or bone marrow (progenitor genes are high): blasts are counted as "
    "mature leukocytes or as other, not as cancer"
)
NOT_BLOOD = "resembles solid tissue, but the tissue was given as blood: check --tissue"
NOT_SOLID = (
    "resembles blood, but the tissue was given as {tissue}: check --tissue. Malignant leukocytes "
    "are counted as normal ones"
)

# Real samples reach over 0.7 and noise about 0; on the smallest panels, 0.5 and up to 0.3.
MIN_FIT_CORRELATION = 0.5
# Tissue on arrays of fixed samples falls to 0.3, which noise does not reach with this many genes.
MIN_ARRAY_FIT_CORRELATION = 0.25
LARGE_PANEL_GENE_COUNT = 1000
# Bulk samples lack under 3% of the genes that all cell types express at this level, about TPM.
UBIQUITOUS_LEVEL = 20
MAX_DROPOUT_SHARE = 0.1
# Blood scores under 0.45 on `proliferation` and under 0.4 on `progenitor`; human samples score
# under 0.47 on `mouse`.
MAX_PROLIFERATION_SCORE = 0.55
MAX_PROGENITOR_SCORE = 0.42
MAX_MOUSE_SCORE = 0.53
MIN_LYMPHOMA_B_FRACTION = 0.3
# Uncalibrated leukocyte fractions: of 99% of solid tumours, and of nearly all blood samples.
MAX_SOLID_LEUKOCYTES = 0.5
MIN_BLOOD_LEUKOCYTES = 0.97


def compute_fit_correlation(
    encoder: Encoder, features: np.ndarray, reconstruction: np.ndarray, length_trend: np.ndarray
) -> np.ndarray:
    """Correlate each sample's measured genes with their leave-one-out predictions.

    The factors overfit a small panel, so a gene is excluded from its own prediction. They also fit
    the trend that any counts have after division by gene length, so that is regressed out.
    """
    panel, is_measured = encoder.panel, encoder.is_measured
    leave_one_out = encoder.predict_leave_one_out(features, reconstruction)
    logs = ((x * panel.sd + panel.mean)[:, is_measured] for x in (features, leave_one_out))
    covariates = np.vander(length_trend[is_measured], 2)
    pseudoinverse = np.linalg.pinv(covariates).T
    observed, predicted = (x - x @ pseudoinverse @ covariates.T for x in logs)
    norms = np.linalg.norm(observed, axis=1) * np.linalg.norm(predicted, axis=1)
    return (observed * predicted).sum(axis=1) / np.maximum(norms, 1e-6)


def flag_input_errors(is_poor_fit: np.ndarray, ubiquitous_values: np.ndarray) -> np.ndarray:
    """Return each sample's flag, or an empty string, from genes that every cell expresses."""
    # Up to two zeros never exceed the limit.
    gene_count = max(ubiquitous_values.shape[1], 2 / MAX_DROPOUT_SHARE)
    has_dropouts = (ubiquitous_values == 0).sum(axis=1) / gene_count > MAX_DROPOUT_SHARE
    return _select_flags({DROPOUTS: has_dropouts, POOR_FIT: is_poor_fit})


def flag_sample_kinds(
    scores: Mapping[Contrast, np.ndarray],
    leukocytes: np.ndarray,
    b_lineage: np.ndarray,
    tissue: Tissue | None,
) -> np.ndarray:
    """Return each sample's flag, or an empty string, from contrasts and uncalibrated fractions.

    A score of NaN meets no condition, except that the fractions alone can contradict `tissue`.
    """
    is_leukocytic = leukocytes > MAX_SOLID_LEUKOCYTES
    is_solid = ~is_leukocytic & ~(scores["solid"] < MIN_SOLID_SCORE)
    is_blood = (leukocytes > MIN_BLOOD_LEUKOCYTES) & ~(scores["solid"] > MAX_BLOOD_SCORE)
    is_proliferating = scores["proliferation"] > MAX_PROLIFERATION_SCORE
    is_immature = scores["progenitor"] > MAX_PROGENITOR_SCORE
    return _select_flags(
        {
            MOUSE: scores["mouse"] > MAX_MOUSE_SCORE,
            LEUKAEMIA: is_immature & (scores["solid"] < MAX_BLOOD_SCORE),
            LYMPHOMA: is_proliferating & is_leukocytic & (b_lineage > MIN_LYMPHOMA_B_FRACTION),
            NOT_BLOOD: is_solid & (tissue == "blood"),
            NOT_SOLID.format(tissue=tissue): is_blood & (tissue in ("tumour", "solid")),
        }
    )


def _select_flags(conditions: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return, for each sample, the first flag whose condition it meets."""
    indices = np.select(list(conditions.values()), range(len(conditions)), -1)
    return np.array([*conditions, ""], dtype=object)[indices]
