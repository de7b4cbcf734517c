"""Add, list and remove the purified profiles that mixtures and references are made from."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixtruth.core.input_options import InputOptions
from mixtruth.core.purified import Profiles
from mixtruth.profiles.conditions import describe_mixed_conditions
from mixtruth.profiles.labels import LabelMap
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.profile_sets import (
    BUILTIN,
    delete_profiles,
    list_profile_samples,
    load_profiles,
    store_profiles,
    validate_profile_set_name,
)
from mixtruth.workflows.provenance import get_qualified_origin


@dataclass(frozen=True, eq=False)
class ProfileSource:
    """Unread purified profiles or single cells, with the options of `Workspace.add_profiles`."""

    expression: Any
    samples: Any
    input_options: InputOptions
    cell_type_column: str | None
    donor_column: str | None
    labels: LabelMap | None

    @property
    def origin(self) -> str:
        return get_qualified_origin(self.expression)

    def read_profiles(self, name: str) -> Profiles:
        from mixtruth.profiles.reader import read_purified

        return read_purified(
            name,
            self.expression,
            self.samples,
            self.input_options,
            cell_type_column=self.cell_type_column,
            donor_column=self.donor_column,
            labels=self.labels,
        )


def add_profiles(
    warehouse: Warehouse, name: str, source: ProfileSource, *, check: bool, replace: bool
) -> Profiles:
    """Implement `Workspace.add_profiles`."""
    validate_profile_set_name(name)
    profiles = source.read_profiles(name)
    expression = profiles.expression.add_notes(*describe_mixed_conditions([profiles]))
    profiles = dataclasses.replace(profiles, expression=expression)
    return store_profiles(warehouse, profiles, origin=source.origin, replace=replace, check=check)


def list_profiles(warehouse: Warehouse) -> pd.DataFrame:
    """Implement `Workspace.list_profiles`."""
    builtin = load_profiles(warehouse, BUILTIN)
    with warehouse.read() as connection:
        stored_samples = list_profile_samples(connection)
    builtin_samples = builtin.samples[["cell_type"]].assign(
        profile_set=BUILTIN,
        platform=builtin.expression.platform,
        unit=builtin.expression.unit,
        n_genes=len(builtin.expression.genes),
    )
    samples = pd.concat([builtin_samples, stored_samples], ignore_index=True)
    samples["cell_type"] = samples["cell_type"].where(samples["flag"].isna())
    summary = samples.groupby("profile_set", sort=False).agg(
        platform=("platform", "first"),
        unit=("unit", "first"),
        n_genes=("n_genes", "first"),
        n_samples=("cell_type", "count"),
        n_left_out=("cell_type", lambda types: types.isna().sum()),
        cell_types=("cell_type", lambda types: ", ".join(sorted(set(types.dropna())))),
    )
    return summary.reset_index()


def remove_profiles(warehouse: Warehouse, name: str) -> None:
    """Implement `Workspace.remove_profiles`."""
    validate_profile_set_name(name)
    warehouse.require_exists()
    with warehouse.write() as transaction:
        delete_profiles(transaction, name)
