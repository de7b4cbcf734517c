"""Expression matrices with their metadata, processed in blocks of samples.

Conversions are lazy and per sample, so a cohort is never copied in full, and a simulated cohort
is never materialised.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, Literal, Protocol, Self

import numpy as np
import pandas as pd

from mixtruth.core.genes import infer_species
from mixtruth.core.notes import Note
from mixtruth.core.species import Species

Platform = Literal["rnaseq", "array"]
Unit = Literal["tpm", "fpkm", "counts", "cpm", "umi", "intensity"]
"""`umi` counts transcripts, as 3' tags do, so it requires no correction for gene length."""
Scale = Literal["linear", "log2", "log10", "transformed"]
"""`transformed` values (z-scores, variance-stabilised) cannot be converted back to expression."""
DeclaredScale = Literal["linear", "log2", "log10", "ln"]
"""The scales that a user can declare. Natural logs are converted to log2 on reading."""
Tissue = Literal["blood", "tumour", "solid"]
"""`solid` is any tissue that is neither blood nor a tumour. Test for a value, never against one."""

BLOCK_SAMPLE_COUNT = 128


class Matrix(Protocol):
    """A genes x samples object that supports `matrix[:, start:stop]`, such as a NumPy array."""

    def __getitem__(self, key: tuple[slice, slice], /) -> np.ndarray: ...


BlockMapper = Callable[[Callable[[np.ndarray], Any], Iterable[np.ndarray]], Iterable[Any]]
"""Applies a function to each block, in order: the built-in `map`, threads or a cluster."""

ConversionScope = Literal["value", "sample", "sample_for_rows"]
"""The input that a conversion requires for one value: that value, or its entire sample.
A `sample_for_rows` conversion also accepts `rows=`, and then computes only those rows."""


@dataclass(frozen=True)
class _LazyMatrix:
    source: Matrix
    convert: Callable[..., np.ndarray]
    scope: ConversionScope = "sample"

    def __getitem__(self, key: tuple[slice, slice], /) -> np.ndarray:
        return self.convert(np.asarray(self.source[:, key[1]], dtype=np.float64))[key[0]]


def take_rows(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `block[rows]`, taken along the contiguous axis, which is several times faster."""
    is_column_major = block.strides[0] < block.strides[1]
    return block.T.take(rows, axis=1).T if is_column_major else block[rows]


def _push_down_rows(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Select `rows` as early as the conversions allow, because methods use few genes."""
    if isinstance(matrix, _LazyMatrix) and matrix.scope == "value":
        return replace(matrix, source=_push_down_rows(matrix.source, rows))
    if isinstance(matrix, _LazyMatrix) and matrix.scope == "sample_for_rows":
        return _LazyMatrix(matrix.source, partial(matrix.convert, rows=rows))
    return _LazyMatrix(matrix, partial(take_rows, rows=rows))


@dataclass(frozen=True, eq=False)
class GeneMatrix:
    """Labelled genes x samples values of any unit and scale, with lazy views of them."""

    matrix: Matrix = field(repr=False)
    genes: pd.Index = field(repr=False)
    samples: pd.Index = field(repr=False)
    _: KW_ONLY
    notes: tuple[Note, ...] = ()
    """Every inference about the input and every change to it, in order."""
    unfiltered: tuple[Matrix, pd.Index] | None = field(default=None, repr=False)
    """The matrix and genes before incomplete genes were excluded. Any later view resets it."""

    def add_notes(self, *notes: Note) -> Self:
        """Return a copy with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    def iterate_stored_blocks(self) -> Iterator[np.ndarray]:
        """Yield genes x samples blocks in sample order. They may be views: do not modify them."""
        for start in range(0, len(self.samples), BLOCK_SAMPLE_COUNT):
            yield self.matrix[:, start : start + BLOCK_SAMPLE_COUNT]

    def iterate_blocks(self) -> Iterator[np.ndarray]:
        """Yield the stored blocks as float64."""
        return (np.asarray(block, dtype=np.float64) for block in self.iterate_stored_blocks())

    def apply_conversion(
        self,
        convert: Callable[[np.ndarray], np.ndarray],
        note: Note | None = None,
        scope: ConversionScope = "sample",
        **changes: Any,
    ) -> Self:
        """Return a view that applies `convert`, which must treat samples independently."""
        notes = (*self.notes, note) if note else self.notes
        matrix = _LazyMatrix(self.matrix, convert, scope)
        return replace(self, matrix=matrix, notes=notes, unfiltered=None, **changes)

    def take_genes(self, rows: np.ndarray) -> Self:
        """Return a view of the genes at the indices `rows`."""
        matrix = _push_down_rows(self.matrix, rows)
        return replace(self, matrix=matrix, genes=self.genes[rows], unfiltered=None)

    def find_incomplete_genes(self) -> np.ndarray:
        """Return whether each gene has a missing value in any sample."""
        return np.any(
            [np.isnan(block).any(axis=1) for block in self.iterate_stored_blocks()], axis=0
        )

    def drop_incomplete_genes(self, is_incomplete: np.ndarray) -> Self:
        """Return a view of the genes without missing values, which most methods require."""
        if not is_incomplete.any():
            return self
        complete = self.take_genes(np.flatnonzero(~is_incomplete))
        return replace(complete, unfiltered=(self.matrix, self.genes))

    def restore_incomplete_genes(self) -> Self:
        """Return a view that includes the incomplete genes, with NaN for their missing values."""
        matrix, genes = self.unfiltered or (self.matrix, self.genes)
        return replace(self, matrix=matrix, genes=genes, unfiltered=None)

    def to_frame(self, dtype: type = np.float64) -> pd.DataFrame:
        """Return the entire matrix in memory."""
        values: np.ndarray = np.empty((len(self.genes), len(self.samples)), dtype, order="F")
        for index, block in enumerate(self.iterate_blocks()):
            values[:, index * BLOCK_SAMPLE_COUNT : (index + 1) * BLOCK_SAMPLE_COUNT] = block
        return pd.DataFrame(values, index=self.genes, columns=self.samples, copy=False)


@dataclass(frozen=True, eq=False)
class Expression(GeneMatrix):
    """A gene matrix whose platform, unit and scale are known."""

    platform: Platform
    unit: Unit
    scale: Scale = "linear"
    log_offset: float = 0.0
    """The pseudocount that was added before the log transform."""
    tissue: Tissue | None = None
    species: Species | None = None
    """None if the gene ids do not determine it and the user did not declare it."""
    as_is: bool = False
    """Whether the rows are unchanged from the input, so that methods behave as the R originals."""
    input_row_count: int | None = None
    """The number of rows in the source, before any were dropped or merged."""
    mapper: BlockMapper = field(default=map, repr=False)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        platform: Platform,
        unit: Unit,
        *,
        species: Species | None = None,
        **fields: Any,
    ) -> Self:
        """Wrap a genes x samples `frame` without validation or copying.

        `species` is inferred from the index if it is None.
        """
        species = species or infer_species(frame.index)
        return cls(
            frame.to_numpy(), frame.index, frame.columns, platform, unit, species=species, **fields
        )

    def map_blocks[Result](self, function: Callable[[np.ndarray], Result]) -> Iterable[Result]:
        """Apply a pure, picklable `function` to each block with `mapper`."""
        return self.mapper(function, self.iterate_blocks())

    def map_samples(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `function`, which returns one row per sample, and concatenate the results."""
        return np.concatenate(list(self.map_blocks(function)))
