"""xCell: calibrated enrichment of gene signatures, compensated for spillover between types.

Reference tables: `genes` (gene), `signatures` (signature, cell_type, gene) and, for each PLATFORM
of `rnaseq` and `array`, `spillover_PLATFORM` (score x causing type), `calibration_PLATFORM`
(cell_type x power, scale) and `nulls_PLATFORM` (table, cell_type, shape1, shape2, max).
"""

from typing import TYPE_CHECKING

from mixtruth.methods.base import Method, TrainingResult
from mixtruth.methods.xcell.estimation import Options, fit
from mixtruth.methods.xcell.published import PUBLISHED_REFERENCE

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData


def _train_reference(data: TrainingData) -> TrainingResult:
    from mixtruth.methods.xcell.training.reference import train_reference

    return train_reference(data)


METHOD = Method(
    name="xcell",
    title="xCell",
    citation="Aran, Hu and Butte, Genome Biology 2017, doi:10.1186/s13059-017-1349-1",
    fit=fit,
    options=Options,
    r_option_hints={
        "rnaseq": "parameters=rnaseq or parameters=array",
        "cell.types.use": "cell_types=A,B",
        "scale": "calibrate=false",
    },
    needs="ranks",
    min_samples=2,
    depends_on_cohort=True,
    has_calibrated_scores=True,
    default_reference="published",
    published_references={"published": PUBLISHED_REFERENCE},
    train_reference=_train_reference,
)
