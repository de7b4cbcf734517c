"""Checking purified profiles against their labels, by the expression of canonical markers.

Each gene's rank in its sample is mapped to the typical TPM of that rank, so arrays, counts and logs
are treated alike, and a sample's result does not depend on other samples. A type's signal is its
markers' level relative to their level in pure cells. No trained reference is used, because the
check also validates the input of training.
"""

import tomllib
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.conversion import MIN_TRANSCRIPTOME_GENES, convert_expression
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.purified import Profiles

MIN_MARKER_SIGNAL = 0.1
"""A sample lacks the markers of its label if their mean signal is below this value."""

# The TPM at these quantiles of the protein-coding genes, in a typical purified sample.
_QUANTILES = (0.3, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999)
_TYPICAL_TPM = (0.1, 5, 27, 75, 140, 800, 6000)


@dataclass(frozen=True)
class _MarkerSet:
    """An entry of data/purity_markers.toml, whose header describes the fields."""

    cell_type: str
    markers: dict[str, float]
    max_signal: float = 0.15
    required: bool = True
    allowed_in: tuple[str, ...] = ()
    forbidden_in: tuple[str, ...] | None = None

    def is_required_in(self, label: str, tree: CellTypeTree) -> bool:
        return self.required and tree.is_within(label, self.cell_type)

    def is_forbidden_in(self, label: str, tree: CellTypeTree) -> bool:
        if self.forbidden_in is not None:
            return any(tree.is_within(label, name) for name in self.forbidden_in)
        return not any(tree.types_overlap(label, x) for x in (self.cell_type, *self.allowed_in))

    def format_markers(self) -> str:
        return f"the markers of {self.cell_type} ({', '.join(list(self.markers)[:3])})"


def check_profiles(profiles: Profiles) -> pd.DataFrame:
    """Return `checked` and `flag` for each sample. `flag` is None, or why the label is suspect.

    Types without markers (cancer, custom types), gene panels and non-human data are not checked.
    """
    expression, tree, marker_sets = profiles.expression, profiles.tree, _load_marker_sets()
    report = pd.DataFrame({"checked": False, "flag": None}, index=expression.samples)
    if expression.species not in ("human", None):
        return report
    annotation = get_gene_annotation(expression.species)
    symbols = pd.Index(annotation.to_symbols(expression.genes))
    coding_rows = np.flatnonzero(annotation.is_coding(symbols.fillna("")) & ~symbols.duplicated())
    if len(coding_rows) < MIN_TRANSCRIPTOME_GENES:
        return report
    coding_genes = symbols[coding_rows]
    markers = coding_genes.intersection([gene for x in marker_sets for gene in x.markers])
    levels = convert_expression(expression, "ranks").map_samples(
        partial(
            _map_ranks_to_tpm,
            coding_rows=coding_rows,
            marker_indices=coding_genes.get_indexer(markers),
        )
    )
    for sample, label, row in zip(report.index, profiles.samples["cell_type"], levels, strict=True):
        if any(marker_set.is_required_in(label, tree) for marker_set in marker_sets):
            flag = _compute_flag(label, dict(zip(markers, row, strict=True)), tree)
            report.loc[sample] = [True, flag]
    return report


@cache
def _load_marker_sets() -> tuple[_MarkerSet, ...]:
    entries = tomllib.loads((DATA_DIRECTORY / "purity_markers.toml").read_text(encoding="utf-8"))
    return tuple(_MarkerSet(cell_type, **entry) for cell_type, entry in entries.items())


def _map_ranks_to_tpm(
    block: np.ndarray, coding_rows: np.ndarray, marker_indices: np.ndarray
) -> np.ndarray:
    """Return samples x markers. Ties take their lowest rank, so that zeros stay low."""
    levels = []
    for sample in block[coding_rows].T:
        sorted_values, marker_values = np.sort(sample[~np.isnan(sample)]), sample[marker_indices]
        quantiles = np.searchsorted(sorted_values, marker_values) / max(len(sorted_values), 1)
        tpm = np.exp(np.interp(quantiles, _QUANTILES, np.log(_TYPICAL_TPM)))
        levels.append(np.where(np.isnan(marker_values), np.nan, tpm))
    return np.array(levels)


def _compute_flag(label: str, levels: dict[str, float], tree: CellTypeTree) -> str | None:
    missing_sets, contaminant_signals = [], {}
    for marker_set in _load_marker_sets():
        signals = [
            min(levels[gene] / pure_level, 1.0)
            for gene, pure_level in marker_set.markers.items()
            if levels.get(gene, np.nan) >= 0
        ]
        if len(signals) < 2:
            continue
        if marker_set.is_required_in(label, tree) and np.mean(signals) < MIN_MARKER_SIGNAL:
            missing_sets.append(marker_set)
        elif marker_set.is_forbidden_in(label, tree) and np.median(signals) > marker_set.max_signal:
            contaminant_signals[marker_set.format_markers()] = np.median(signals)
    contaminant = max(contaminant_signals, key=contaminant_signals.__getitem__, default=None)
    if missing_sets:
        flag = f"mislabelled: lacks {missing_sets[0].format_markers()}"
        return f"{flag} and has {contaminant}" if contaminant else flag
    return f"contaminated: has {contaminant}" if contaminant else None
