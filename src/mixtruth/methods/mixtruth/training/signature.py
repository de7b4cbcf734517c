"""The profiles and variances of the least-squares step."""

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.refinement import Signature
from mixtruth.methods.mixtruth.training.library import (
    Library,
    compute_effect_directions,
    compute_length_trend,
)

STUDY_DIRECTION_COUNT = 12
MIN_LOG_SD = 0.1
FLOAT16_MAX = 60_000


def build_signature(
    library: Library, output_map: pd.DataFrame, mrna_content: np.ndarray
) -> Signature:
    logs = np.log1p(library.profiles)
    mean = library.average_by_component(logs)
    mean_square = library.average_by_component(logs**2)
    if len(library.backgrounds):
        row, logs = library.components.index("cancer"), np.log1p(library.backgrounds)
        mean[row] = (mean[row] + library.background_weights @ logs) / 2
        mean_square[row] = (mean_square[row] + library.background_weights @ logs**2) / 2
    variance = mean_square - mean**2
    study_directions = compute_effect_directions(library.study_effects, STUDY_DIRECTION_COUNT)
    return Signature(
        profiles=np.expm1(mean).clip(max=FLOAT16_MAX),
        log_sd=np.sqrt(variance.clip(min=MIN_LOG_SD**2)),
        effects=np.vstack(
            [study_directions, compute_length_trend(library.genes, library.species) / 2]
        ),
        output_map=output_map,
        mrna_content=mrna_content,
    )
