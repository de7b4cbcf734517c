"""Typed rows of the warehouse's core tables. A test compares them with schema.sql."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ARRAY, DateTime, String
from sqlmodel import Field, SQLModel


def get_utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def make_id_field() -> Any:
    """Return a primary key field that the database assigns on insert."""
    return Field(default=None, primary_key=True)


def make_key_field(foreign_key: str | None = None) -> Any:
    """Return a part of a composite key. With `foreign_key`, `join` needs no condition."""
    return Field(primary_key=True, foreign_key=foreign_key)


def make_text_list_field() -> Any:
    return Field(default_factory=list, sa_type=ARRAY(String))


def make_timestamp_field() -> Any:
    return Field(default_factory=get_utc_now, sa_type=DateTime)


class MatrixRow(SQLModel, table=True):
    """The metadata of a stored expression matrix."""

    __tablename__ = "matrices"

    matrix_id: int = make_id_field()
    checksum: str
    platform: str
    unit: str
    scale: str
    log_offset: float
    tissue: str | None
    species: str | None
    as_is: bool
    notes: list[str] = make_text_list_field()
    note_codes: list[str] = make_text_list_field()
    note_severities: list[str] = make_text_list_field()


class DatasetRow(SQLModel, table=True):
    """A version of a dataset. The current one has no `removed_at`."""

    __tablename__ = "dataset_versions"

    dataset_id: int = make_id_field()
    dataset: str
    origin: str
    matrix_id: int | None
    digest: str
    platform: str
    unit: str
    tissue: str | None
    species: str | None
    n_genes: int
    n_samples: int
    truth_kind: str | None
    tree_id: str
    sources: list[str] = make_text_list_field()
    created_at: datetime = make_timestamp_field()
    removed_at: datetime | None = Field(default=None, sa_type=DateTime)


class RunRow(SQLModel, table=True):
    """One method with one reference on one dataset."""

    __tablename__ = "runs"

    run_id: int = make_id_field()
    run_key: str
    dataset_id: int = Field(foreign_key="dataset_versions.dataset_id")
    dataset: str
    method: str
    reference: str
    fingerprint: str
    options: str
    level: str
    seed: int
    code_version: str
    status: str
    reason: str | None = None
    used_options: str | None = None
    measure: str | None = None
    tree_id: str | None = None
    cell_types: list[str] = make_text_list_field()
    detail_names: list[str] = make_text_list_field()
    notes: list[str] = make_text_list_field()
    note_codes: list[str] = make_text_list_field()
    note_severities: list[str] = make_text_list_field()
    log: str | None = None
    seconds: float = 0.0
    created_at: datetime = make_timestamp_field()


class BenchmarkRow(SQLModel, table=True):
    """One comparison of methods on datasets with truth."""

    __tablename__ = "benchmarks"

    benchmark_id: int = make_id_field()
    benchmark_key: str
    datasets: list[str] = make_text_list_field()
    level: str | None
    types: list[str] | None = make_text_list_field()
    n_bootstraps: int
    seed: int
    code_version: str
    notes: list[str] = make_text_list_field()
    note_codes: list[str] = make_text_list_field()
    note_severities: list[str] = make_text_list_field()
    created_at: datetime = make_timestamp_field()
    last_asked_at: datetime = make_timestamp_field()


class StudyRow(SQLModel, table=True):
    """A recorded analysis other than a benchmark."""

    __tablename__ = "studies"

    study_id: int = make_id_field()
    study_key: str
    study: str
    parameters: str
    result_tables: list[str] = make_text_list_field()
    code_version: str
    created_at: datetime = make_timestamp_field()
    last_asked_at: datetime = make_timestamp_field()


class ProfileSampleRow(SQLModel, table=True):
    """A purified sample of a current profile set."""

    __tablename__ = "profiles"

    profile_set_id: int = make_key_field()
    sample: str = make_key_field()
    profile_set: str
    cell_type: str | None
    donor: str | None
    flag: str | None
    platform: str
    unit: str


class TruthRow(SQLModel, table=True):
    """A known fraction."""

    __tablename__ = "true_fractions"

    dataset_id: int = make_key_field("dataset_versions.dataset_id")
    sample: str = make_key_field()
    cell_type: str = make_key_field()
    fraction: float


class PredictionRow(SQLModel, table=True):
    """One value that a run estimated."""

    __tablename__ = "run_values"

    run_id: int = make_key_field("runs.run_id")
    sample: str = make_key_field()
    cell_type: str = make_key_field()
    value: float


class EntrantRow(SQLModel, table=True):
    """An entrant of a benchmark, with its overall score."""

    __tablename__ = "entrants"

    benchmark_id: int = make_key_field("benchmarks.benchmark_id")
    entrant: str = make_key_field()
    method: str
    reference: str
    options: str
    rank: int | None
    pearson: float | None
    pearson_low: float | None
    pearson_high: float | None
    spearman: float | None
    spearman_low: float | None
    spearman_high: float | None
    rmse: float | None
    bayes_factor: float | None
    tied: bool | None
    spearman_bayes_factor: float | None
    pearson_mean: float | None
    pearson_median: float | None
    spearman_mean: float | None
    spearman_median: float | None
    n_pairs: int | None
    leakage: str | None
    note: str | None


class ScoreRow(SQLModel, table=True):
    """The score of an entrant on one dataset and cell type."""

    __tablename__ = "entrant_scores"

    benchmark_id: int = make_key_field("benchmarks.benchmark_id")
    entrant: str = make_key_field()
    dataset: str = make_key_field()
    cell_type: str = make_key_field()
    n_samples: int
    pearson: float | None
    pearson_low: float | None
    pearson_high: float | None
    spearman: float | None
    rmse: float | None
    ranked: bool


class BenchmarkRunRow(SQLModel, table=True):
    """The link from an entrant of a benchmark to one of its runs."""

    __tablename__ = "benchmark_runs"

    benchmark_id: int = make_key_field("benchmarks.benchmark_id")
    entrant: str = make_key_field()
    run_id: int = make_key_field("runs.run_id")
    shared_sources: list[str] = make_text_list_field()


class StudyRunRow(SQLModel, table=True):
    """The link from an entrant of a study to one of its runs."""

    __tablename__ = "study_runs"

    study_id: int = make_key_field("studies.study_id")
    entrant: str = make_key_field()
    run_id: int = make_key_field("runs.run_id")
