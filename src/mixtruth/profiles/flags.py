"""Which profiles of a set may be used for mixing and training."""

from dataclasses import replace
from itertools import islice

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.pooling import get_total_counts, select_samples

MAX_REPORTED_REASONS = 10


def add_flags(profiles: Profiles) -> Profiles:
    """Flag the samples whose expression contradicts their label, and add notes that list them."""
    from mixtruth.profiles.marker_checks import check_profiles

    samples = profiles.samples
    flags = samples.reindex(columns=["flag"])["flag"].astype(object).replace("", None)
    # The labels of single cells are already derived from their expression.
    if get_total_counts(samples).isna().all():
        labelled = select_samples(profiles, samples["cell_type"].notna().to_numpy())
        flags = flags.where(flags.notna(), check_profiles(labelled)["flag"])
    reasons = flags.dropna()
    if reasons.empty:
        return profiles
    summary = (
        f"Flagged {len(reasons):,} of {len(samples):,} samples, which are excluded from mixing and "
        "training. To skip this check, add --no-check (in Python, check=False)."
    )
    samples_by_reason = reasons.index.groupby(reasons.to_numpy())
    details = [
        Note("profile_flag_reason", "warning", f"  {format_examples(names, 5)}: {reason}.")
        for reason, names in islice(samples_by_reason.items(), MAX_REPORTED_REASONS)
    ]
    expression = profiles.expression.add_notes(
        Note("profiles_flagged", "warning", summary), *details
    )
    return replace(profiles, expression=expression, samples=samples.assign(flag=flags))


def is_usable(samples: pd.DataFrame) -> pd.Series:
    return samples["cell_type"].notna() & samples.reindex(columns=["flag"])["flag"].isna()


def select_usable_profiles(profiles: Profiles) -> Profiles:
    """Return `profiles` without the samples that are flagged or have no cell type."""
    mask = is_usable(profiles.samples)
    if not mask.any():
        raise InputError(
            f"Every sample of {profiles.name!r} is flagged or has no cell type. Correct the "
            "labels, or add the set with --no-check.",
            code="no_usable_profiles",
        )
    samples = profiles.samples.drop(columns="flag", errors="ignore").dropna(axis=1, how="all")
    return select_samples(replace(profiles, samples=samples), mask.to_numpy())
