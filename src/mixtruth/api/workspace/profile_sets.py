"""`Workspace` methods that manage sets of purified profiles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.expression import DeclaredScale, Platform, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.purified import Profiles
from mixtruth.core.species import Species

if TYPE_CHECKING:
    from mixtruth.profiles.labels import LabelMap


class ProfileSetCommands(WorkspaceBase):
    def add_profiles(
        self,
        name: str,
        source: Any,
        samples: Any = None,
        *,
        cell_type_column: str | None = None,
        donor_column: str | None = None,
        labels: LabelMap | None = None,
        layer: str | None = None,
        platform: Platform | None = None,
        unit: Unit | None = None,
        scale: DeclaredScale | None = None,
        species: Species | None = None,
        probes: PathLike | None = None,
        check: bool = True,
        replace: bool = False,
    ) -> Profiles:
        """Store purified profiles, for `simulate` and `train`.

        Parameters
        ----------
        name
            The profile set's name.
        source
            Genes x samples; or, without `samples`, labelled single cells (AnnData or .h5ad),
            which are summed per donor and cell type.
        samples
            A table of `sample`, `cell_type` and optionally `donor` and `flag`. If None, each
            column name of a genes x samples `source` must be its cell type.
        cell_type_column, donor_column
            The columns that hold the labels, if they have non-default names.
        labels
            A mapping or table from the study's labels to cell types. Other labels are excluded.
        layer
            The AnnData layer with the counts of single cells, if it is not detected.
        platform, unit, scale, species, probes
            How to read `source`, as in `mixtruth.deconvolve`. `unit="umi"` is the default for
            single cells, and also applies to their sums.
        check
            Flag bulk samples whose markers contradict their label. Flagged samples are not used.
        replace
            Replace a different profile set of this name.

        Returns
        -------
        Profiles
            The stored `expression` and `samples`.
        """
        from mixtruth.workflows.profile_sets import ProfileSource, add_profiles

        input_options = InputOptions(
            platform=platform, unit=unit, scale=scale, species=species, probes=probes, layer=layer
        )
        profile_source = ProfileSource(
            source, samples, input_options, cell_type_column, donor_column, labels
        )
        return add_profiles(self.warehouse, name, profile_source, check=check, replace=replace)

    def list_profiles(self) -> pd.DataFrame:
        """List the profile sets.

        Returns
        -------
        pandas.DataFrame
            One row per set, with its cell types and its counts of usable and excluded samples.
        """
        from mixtruth.workflows.profile_sets import list_profiles

        return list_profiles(self.warehouse)

    def remove_profiles(self, name: str) -> None:
        """Delete a profile set. Datasets mixed from it are unchanged, and remain traceable to it.

        Parameters
        ----------
        name
            The profile set's name.
        """
        from mixtruth.workflows.profile_sets import remove_profiles

        remove_profiles(self.warehouse, name)
