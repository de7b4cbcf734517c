"""Concatenating profile sets in one unit, on the genes that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree, merge_trees
from mixtruth.core.conversion import MILLION, convert_expression
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.expression import Expression, Platform
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.compatibility import require_common_species

UNITS = ("tpm", "counts")
MIN_GENE_OVERLAP = 0.2
"""Relative to the set with the fewest genes. A lower overlap indicates incompatible ids."""


@dataclass(frozen=True, eq=False)
class ProfilePool:
    expression: Expression
    """Linear, in memory, and per million."""
    samples: pd.DataFrame
    """One row per column of `expression`: `profile_set`, `sample`, `cell_type` and others."""
    totals: np.ndarray | None = None
    """Each sample's original total, if mixtures keep the unit of the profiles instead of TPM."""
    is_umi: bool = False
    tree: CellTypeTree = DEFAULT_TREE

    def compute_scale(self, members: pd.DataFrame) -> float:
        """Return the median total of `members`, or their largest UMI sum, in millions."""
        if self.totals is None:
            return 1.0
        totals = pd.Series(self.totals[members["row"]], index=members["ingredient"])
        return (totals.groupby(level=0).sum().max() if self.is_umi else totals.median()) / MILLION


def pool_profiles(
    profile_sets: Sequence[Profiles], *, unit: str | None = None, as_reads: bool = False
) -> ProfilePool:
    """Pool RNA-seq as TPM, unless `unit` is counts. `as_reads` weights TPM by gene length."""
    species = require_common_species(profile_sets)
    platform = _require_common_platform(profile_sets)
    _validate_unit(unit, platform, as_reads)
    is_umi = unit == "counts" and not as_reads and all(has_umis(x.samples) for x in profile_sets)
    sets_without_counts = [x.name for x in profile_sets if x.expression.unit != "counts"]
    is_counts = unit == "counts" and not sets_without_counts
    if unit == "counts" and not (is_counts or is_umi or as_reads):
        raise InputError(
            f"unit='counts' requires counts, which {format_examples(sets_without_counts)} lack. "
            "Omit --unit to mix TPM, or pass --depth to draw reads from each mixture.",
            code="counts_required",
        )

    values, notes = _join_on_shared_genes(profile_sets, is_counts)
    samples = pd.concat(
        [x.samples.assign(profile_set=x.name, sample=x.samples.index) for x in profile_sets],
        ignore_index=True,
    )
    totals = values.sum().to_numpy()
    if (totals <= 0).any():
        raise InputError(
            f"The profiles {format_examples(samples['sample'][totals <= 0])} express none of the "
            "shared genes. Remove them.",
            code="empty_profile",
        )

    matrix = values.to_numpy()
    expression = Expression.from_frame(values, platform, "tpm", species=species)
    keeps_input_unit = platform == "array" or is_counts
    # A single set's TPM are not rescaled: those of a gene panel refer to the entire transcriptome.
    if keeps_input_unit or is_umi or len(profile_sets) > 1:
        matrix = matrix * (MILLION / totals)
    if keeps_input_unit:
        notes.append(Note("profiles_scaled", "info", "Scaled each profile to the median total."))
        expression = replace(expression, unit="counts" if is_counts else "intensity")
    elif is_umi:
        message = "Scaled each profile to the largest UMI total."
        notes.append(Note("profiles_scaled", "info", message))
        expression = replace(expression, unit="umi")
        totals = get_total_counts(samples).to_numpy()
    elif as_reads:
        # Invert the conversion that `convert_expression` later applies to these counts.
        expression = replace(expression, unit="counts")
        unit_counts = replace(expression, matrix=np.ones((len(values), 1)))
        matrix = matrix / convert_expression(unit_counts, "linear").matrix[:, :]
    return ProfilePool(
        replace(expression, matrix=matrix, notes=tuple(notes)),
        samples,
        totals if keeps_input_unit or is_umi else None,
        is_umi,
        merge_trees(profiles.tree for profiles in profile_sets),
    )


def has_umis(samples: pd.DataFrame) -> bool:
    return "total_umis" in samples and bool(samples["total_umis"].notna().all())


def get_total_counts(samples: pd.DataFrame) -> pd.Series:
    """Return the depth of profiles that are sums of single cells, and NaN for any other."""
    columns = samples.reindex(columns=["total_umis", "total_reads"]).astype(float)
    return columns["total_umis"].fillna(columns["total_reads"])


def select_samples(profiles: Profiles, mask: np.ndarray) -> Profiles:
    if mask.all():
        return profiles
    expression = profiles.expression
    subset = replace(
        expression, matrix=expression.matrix[:, :][:, mask], samples=expression.samples[mask]
    )
    return replace(profiles, expression=subset, samples=profiles.samples[mask])


def _validate_unit(unit: str | None, platform: Platform, as_reads: bool) -> None:
    if unit is not None and unit not in UNITS:
        raise build_unknown_name_error("unit of mixtures", unit, UNITS, code="unknown_unit")
    if platform == "array" and (unit or as_reads):
        raise InputError(
            "Arrays are mixed as linear intensities, which have no TPM, counts or sequencing "
            "depth. Omit --unit and --depth.",
            code="platform_unit_conflict",
        )
    if unit == "tpm" and as_reads:
        raise InputError(
            "--depth gives read counts, which conflicts with --unit tpm. Omit --unit.",
            code="conflicting_options",
        )


def _require_common_platform(profile_sets: Sequence[Profiles]) -> Platform:
    set_names = {profiles.expression.platform: profiles.name for profiles in profile_sets}
    if len(set_names) > 1:
        raise InputError(
            f"{set_names['array']!r} holds arrays and {set_names['rnaseq']!r} RNA-seq. Intensities "
            "cannot be converted to TPM, so their mixtures would have no true fractions. Mix "
            "profiles of one platform.",
            code="mixed_platforms",
        )
    return next(iter(set_names))


def _join_on_shared_genes(
    profile_sets: Sequence[Profiles], is_counts: bool
) -> tuple[pd.DataFrame, list[Note]]:
    frames, notes = [], []
    for profiles in profile_sets:
        expression = replace(profiles.expression, as_is=False, notes=())
        if is_counts:
            # Declaring counts as array values reverses a log transform without converting to TPM.
            expression = replace(expression, platform="array")
        linear = convert_expression(expression, "linear")
        frames.append(linear.to_frame().dropna())
        notes += [note.add_prefix(f"{profiles.name}: ") for note in linear.notes]
    genes = reduce(pd.Index.intersection, (frame.index for frame in frames))
    gene_counts = ", ".join(
        f"{len(frame):,} in {profiles.name!r}"
        for frame, profiles in zip(frames, profile_sets, strict=True)
    )
    if len(genes) <= MIN_GENE_OVERLAP * min(map(len, frames)):
        raise InputError(
            f"The profiles share only {len(genes):,} genes with a value in every sample "
            f"({gene_counts}). Check that they are of one species, or mix fewer sets.",
            code="too_few_shared_genes",
        )
    if len(profile_sets) > 1:
        message = (
            f"Mixed the {len(genes):,} genes that all sets have ({gene_counts}). Batch effects "
            "between the studies remain in the mixtures."
        )
        notes.append(Note("shared_genes_only", "info", message))
    return pd.concat([frame.loc[genes] for frame in frames], axis=1, ignore_index=True), notes
