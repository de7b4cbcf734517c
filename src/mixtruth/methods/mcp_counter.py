"""MCP-counter: the mean log2 expression of each population's markers.

Reference tables: `markers` (cell_type, gene) and, optionally, `probes`, which has the same columns
with probe set ids as genes.
"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.base import Fit, Method, NoOptions, TrainingResult
from mixtruth.methods.matching import count_coverage, locate_genes, require_genes
from mixtruth.references.published import PublishedReference, Repository, read_published_tsv
from mixtruth.references.reference import Reference, Tables
from mixtruth.references.user_files import read_marker_tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData

CANDIDATES_PER_TYPE = 60
MAX_GENES_PER_TYPE = 20
MARKER_TPM_RANGE = (10, np.inf)
_BACKGROUND_NOTE = Note(
    "array_background",
    "warning",
    "An array's background makes the baseline non-zero, so an absent cell type also has a positive "
    "MCP-counter score. Compare each type between samples, not with 0.",
)


def fit(expression: Expression, reference: Reference, options: NoOptions) -> Fit:
    markers = reference.tables["markers"]
    rows = locate_genes(expression, markers["gene"])
    if (rows < 0).all() and "probes" in reference.tables:
        probe_rows = locate_genes(expression, reference.tables["probes"]["gene"])
        if (probe_rows >= 0).any():
            markers, rows = reference.tables["probes"], probe_rows
    is_matched = rows >= 0
    require_genes("MCP-counter", expression, markers["gene"], int(is_matched.sum()), 1)

    coverage = count_coverage(markers["cell_type"], is_matched)
    membership = markers["cell_type"].to_numpy()[is_matched, None] == coverage.index.to_numpy()
    weights = membership / coverage["found"].where(coverage["found"] > 0).to_numpy()
    scores = expression.take_genes(rows[is_matched]).map_samples(
        partial(_score_block, weights=weights)
    )
    notes = (_BACKGROUND_NOTE,) if expression.platform == "array" else ()
    native = pd.DataFrame(scores, columns=coverage.index)
    return Fit(native, "score", coverage=coverage, notes=notes)


def _score_block(block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return block.T @ weights


def train_reference(data: TrainingData) -> TrainingResult:
    """Select, for each branch of the tree, genes with low expression outside that branch."""
    from mixtruth.references.training.outputs import build_score_translation
    from mixtruth.references.training.precision import select_genes_to_average

    branches, rows = data.markers.list_branches(), []
    for population, types in branches.items():
        candidates = data.markers.rank_genes(types, CANDIDATES_PER_TYPE, tpm_range=MARKER_TPM_RANGE)
        levels = data.markers.get_worst_case_levels(types, candidates.index)
        genes = select_genes_to_average(levels, types, MAX_GENES_PER_TYPE, data.tree)
        rows += [(population, gene) for gene in genes]
    tables = {"markers": pd.DataFrame(rows, columns=["cell_type", "gene"])}
    return TrainingResult(tables, build_score_translation(branches, data.tree))


def _convert_published_files(genes_path: Path, probes_path: Path) -> Tables:
    columns = ["gene", "cell_type"]
    return {
        "markers": read_published_tsv(genes_path, header=0, usecols=[0, 1], names=columns),
        "probes": read_published_tsv(probes_path, names=columns),
    }


_REPOSITORY = Repository("ebecht/MCPcounter", "b6eac73e91c246fcff0bb1a5c68a816cd588fc48")
_PUBLISHED = PublishedReference(
    files=(
        _REPOSITORY.pin_file(
            "Signatures/genes.txt",
            "408f6c5d02c8f9bd2f1599c598367881853520934f8ce398a4886a8b296922bb",
        ),
        _REPOSITORY.pin_file(
            "Signatures/probesets.txt",
            "68778e6632fefac944127dba8d1ae1e8b8889ba36c71500776f8a7f00098c573",
        ),
    ),
    convert=_convert_published_files,
    credits="Becht et al., Genome Biology 2016. CC0-1.0.",
)

METHOD = Method(
    name="mcp_counter",
    title="MCP-counter",
    citation="Becht et al., Genome Biology 2016, doi:10.1186/s13059-016-1070-5",
    fit=fit,
    options=NoOptions,
    needs="log2",
    default_reference="published",
    published_references={"published": _PUBLISHED},
    read_reference=read_marker_tables,
    train_reference=train_reference,
    trains_from_markers=True,
)
