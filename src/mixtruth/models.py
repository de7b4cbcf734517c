"""The warehouse's rows as SQLModel classes, for queries in `Workspace.session`."""

from mixtruth.warehouse.geo_reviews import GeoDecisionRow
from mixtruth.warehouse.geo_scans import GeoScanRow
from mixtruth.warehouse.models import (
    BenchmarkRow,
    BenchmarkRunRow,
    DatasetRow,
    EntrantRow,
    MatrixRow,
    PredictionRow,
    ProfileSampleRow,
    RunRow,
    ScoreRow,
    StudyRow,
    StudyRunRow,
    TruthRow,
)
from mixtruth.warehouse.profile_sets import ProfileSetRow
from mixtruth.warehouse.references import ReferenceRow
from mixtruth.warehouse.simulations import DesignRow

__all__ = [
    "BenchmarkRow",
    "BenchmarkRunRow",
    "DatasetRow",
    "DesignRow",
    "EntrantRow",
    "GeoDecisionRow",
    "GeoScanRow",
    "MatrixRow",
    "PredictionRow",
    "ProfileSampleRow",
    "ProfileSetRow",
    "ReferenceRow",
    "RunRow",
    "ScoreRow",
    "StudyRow",
    "StudyRunRow",
    "TruthRow",
]
