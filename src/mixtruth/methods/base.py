"""The contract between an algorithm and the rest of the package."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from mixtruth.core.cell_type_expression import CellTypeExpression
from mixtruth.core.estimates import Measure
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.translation import Translation
from mixtruth.references.published import PublishedReference
from mixtruth.references.reference import Reference, ReferenceSource, Tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData


@dataclass(frozen=True, eq=False)
class Intervals:
    """Interval bounds as samples x outputs. A sum of outputs has a column under its node's id."""

    low: pd.DataFrame
    high: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of an algorithm, under its reference's output names.

    Rows are in sample order; their index is ignored.
    """

    native: pd.DataFrame
    """Samples x outputs."""
    measure: Measure
    details: pd.DataFrame | None = None
    """Per-sample values that belong to no cell type, such as `rmse` and the text column `flag`."""
    coverage: pd.DataFrame | None = None
    """The gene counts `wanted` and `found` per output. An output with none found becomes NaN."""
    notes: tuple[Note, ...] = ()
    resolved_options: Mapping[str, Any] = field(default_factory=dict)
    """The values of the options whose default depends on the data."""
    translation: Translation | None = None
    """Overrides the reference's translation, for an algorithm that adds outputs."""
    intervals: Intervals | None = None
    p_values: pd.DataFrame | None = None
    """Samples x outputs, for the null hypothesis that the cell type is absent."""
    detection_limits: pd.DataFrame | None = None
    """Samples x outputs and nodes, as in `intervals`: smaller estimates may be noise."""
    cell_type_expression: CellTypeExpression | None = None


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The trained content of a reference. The caller adds its name, sources, species and tree."""

    tables: Tables
    translation: Translation
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class NoOptions:
    """The options of an algorithm that has none."""


@dataclass(frozen=True, kw_only=True)
class Method[Options]:
    """An algorithm. Its module exports this record as `METHOD`; see docs/adding-a-method.md."""

    name: str
    title: str
    citation: str

    fit: Callable[[Expression, Reference, Options], Fit]
    """Raises `NotApplicableError` for input that the algorithm cannot use."""
    options: type[Options]
    """A frozen dataclass with a default for every field. Its fields are the keys of `--set`.

    A field named `seed` receives the run's seed.
    """
    r_option_hints: Mapping[str, str] = field(default_factory=dict)
    """The equivalent `--set` value for each differently named argument of the R original."""
    mrna_options: Mapping[str, Any] = field(default_factory=dict)
    """The options with which it reports mRNA fractions instead of cell fractions."""

    needs: Literal["linear", "log2", "ranks", "counts"]
    """The input of `fit`. RNA-seq is converted to TPM, except for `counts`."""
    takes_gaps: bool = False
    """Whether `fit` also receives the genes that are NaN in some samples."""
    min_samples: int = 1
    depends_on_cohort: bool = False
    runs_by_default: bool = True
    has_calibrated_scores: bool = False
    """Whether its scores are comparable between cell types, although they are not fractions."""

    default_reference: Literal["published", "builtin"] | None
    """None if the user must select one, because the original's reference is not open."""
    published_references: Mapping[str, PublishedReference] = field(default_factory=dict)
    """The original authors' references, by the lower-case name that `--reference` accepts."""
    licence_advice: str = ""
    """How to obtain the original's reference, if its licence restricts its use."""
    read_reference: Callable[[ReferenceSource], Tables] | None = None
    """Reads and validates a user's file or table. None if only trained references are usable."""
    train_reference: Callable[[TrainingData], TrainingResult] | None = None
    """None if it cannot be trained. It imports training code locally, to keep start-up fast."""
    trains_from_markers: bool = False
    """Whether it uses `TrainingData.markers`, which are then validated before any training."""
