"""`Workspace` methods that train and manage references."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.expression import DeclaredScale, Platform, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.species import Species

if TYPE_CHECKING:
    from mixtruth.methods.training import Trained
    from mixtruth.methods.xcell.training.rules import Variant
    from mixtruth.profiles.conditions import Where
    from mixtruth.profiles.labels import LabelMap


class ReferenceCommands(WorkspaceBase):
    def train(
        self,
        name: str,
        source: Any = None,
        samples: Any = None,
        *,
        profiles: str | Iterable[str] = (),
        methods: str | Iterable[str] | None = None,
        types: str | Iterable[str] | None = None,
        own_types: bool = False,
        background: str | Iterable[str] = (),
        study_column: str | None = None,
        where: Where | None = None,
        xcell_variant: Variant = "paper",
        seed: int = 0,
        out: PathLike | None = None,
        label_map: PathLike | None = None,
        replace: bool = False,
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
        tags: Mapping[str, Any] | None = None,
    ) -> Trained:
        """Train and store one reference for every trainable algorithm.

        Parameters
        ----------
        name
            The reference's name.
        source, samples
            Purified profiles or labelled single cells, as in `add_profiles`.
        profiles
            Names of stored profile sets, instead of or in addition to `source`. Each is one study.
        methods
            Train only these algorithms.
        types
            Train only these cell types, or the available `coarse` or `fine` types and cancer.
            Default: all labelled types.
        own_types
            Accept labels that are not in the cell-type tree.
        background
            Profile sets whose `cancer` and `normal_tissue` samples must not express any marker.
        study_column
            The column of the sample table that divides a set into studies.
        where
            Use only the samples with these values in these columns, such as
            `{"disease": "control"}`. It does not apply to `background`.
        xcell_variant
            Follow the xCell authors' `script` or their `paper`.
        seed
            The seed of all random draws.
        out
            Also write the reference to this .mixref file.
        label_map
            Write how each label was placed on the tree to this table, which `labels` accepts.
        replace
            Replace a different reference of this name.
        cell_type_column, donor_column, labels, layer, platform, unit, scale, species, probes, check
            How to read `source`, as in `add_profiles`.
        tags
            Keys and values to store with the training, in the table `tags` and in MLflow.

        Returns
        -------
        Trained
            The reference, with one part per algorithm.
        """
        from mixtruth.workflows.profile_sets import ProfileSource
        from mixtruth.workflows.train import train_reference

        input_options = InputOptions(
            platform=platform, unit=unit, scale=scale, species=species, probes=probes, layer=layer
        )
        return train_reference(
            self.warehouse,
            name,
            ProfileSource(source, samples, input_options, cell_type_column, donor_column, labels),
            profiles=profiles,
            methods=methods,
            types=types,
            own_types=own_types,
            background=background,
            study_column=study_column,
            where=where,
            xcell_variant=xcell_variant,
            seed=seed,
            out=out,
            label_map=label_map,
            replace=replace,
            check=check,
            tags=tags,
        )

    def list_references(self) -> pd.DataFrame:
        """List the trained references.

        Returns
        -------
        pandas.DataFrame
            One row per reference, with its methods, sources and creation time.
        """
        from mixtruth.warehouse.lookups import summarise_references

        with self.warehouse.read() as connection:
            return summarise_references(connection)

    def export_reference(self, name: str, out: PathLike) -> None:
        """Write a trained reference to a file that `reference=` accepts on any machine.

        Parameters
        ----------
        name
            The reference's name.
        out
            The .mixref file to write.
        """
        from mixtruth.workflows.train import export_reference

        export_reference(self.warehouse, name, out)

    def remove_reference(self, name: str) -> None:
        """Delete a trained reference. Results that were computed with it remain.

        Parameters
        ----------
        name
            The reference's name.
        """
        from mixtruth.workflows.train import remove_reference

        remove_reference(self.warehouse, name)
