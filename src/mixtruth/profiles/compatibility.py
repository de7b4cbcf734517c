"""The species of several profile sets that are used together."""

from collections.abc import Sequence

from mixtruth.core.errors import InputError
from mixtruth.core.purified import Profiles
from mixtruth.core.species import Species


def require_common_species(profile_sets: Sequence[Profiles]) -> Species | None:
    """Return the species of `profile_sets`, ignoring sets without one. Raise if they differ."""
    set_names = {
        profiles.expression.species: profiles.name
        for profiles in profile_sets
        if profiles.expression.species
    }
    if len(set_names) > 1:
        description = ", ".join(f"{name!r} is {species}" for species, name in set_names.items())
        raise InputError(
            f"Profile sets of different species cannot be combined: {description}. "
            "Select sets of one species.",
            code="mixed_species",
        )
    return next(iter(set_names), None)
