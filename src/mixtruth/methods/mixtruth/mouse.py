"""The estimator of the shipped mouse model, which no tumours with measured purity calibrate.

Its reference adds `state_types`: the `parent` on the tree of each output that is a cell state.
"""

from dataclasses import replace
from typing import get_args

import numpy as np

from mixtruth.core.cell_types import CellType
from mixtruth.core.expression import Expression
from mixtruth.methods.contrasts import Contrast
from mixtruth.methods.mixtruth import flags
from mixtruth.methods.mixtruth.estimator import (
    OPTIONAL_TYPES,
    GeneValues,
    Prediction,
    RemainderEstimator,
)
from mixtruth.references.reference import Reference


class MouseEstimator(RemainderEstimator):
    optional_types = (*OPTIONAL_TYPES, "nkt", "thymocyte", "immature_b", "immature_neutrophil")

    def __init__(self, reference: Reference, expression: Expression, reports_mrna: bool) -> None:
        parents = reference.tables["state_types"]["parent"]
        tree = reference.tree.extend(CellType(str(x), str(x), y) for x, y in parents.items())
        super().__init__(replace(reference, tree=tree), expression, reports_mrna)

    def _calibrate_prediction(
        self, prediction: Prediction, inputs: list[GeneValues], error_features: np.ndarray
    ) -> Prediction:
        leukocytes = prediction.fractions @ self._compartments.is_leukocyte
        # The contrasts have human genes, so only the fractions can contradict the tissue. A
        # lymphoid organ is solid although it is nearly all leukocytes.
        scores = dict.fromkeys(get_args(Contrast), np.full(len(leukocytes), np.nan))
        tissue = None if self._tissue == "solid" else self._tissue
        kind_flags = flags.flag_sample_kinds(scores, leukocytes, np.zeros_like(leukocytes), tissue)
        prediction = replace(
            super()._calibrate_prediction(prediction, inputs, error_features),
            flags=np.where(prediction.flags == "", kind_flags, prediction.flags),
        )
        if self._tissue == "tumour":
            return self._report_remainder_as_cancer(prediction)
        return prediction
