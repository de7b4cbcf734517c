"""`Workspace` methods that create and manage datasets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.expression import DeclaredScale, Platform, Tissue, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.species import Species
from mixtruth.core.truth import TruthKind

if TYPE_CHECKING:
    from mixtruth.admixtures.simulation import Simulation


class DatasetCommands(WorkspaceBase):
    def add_dataset(
        self,
        name: str,
        expression: Any,
        *,
        truth: Any = None,
        samples: Any = None,
        platform: Platform | None = None,
        unit: Unit | None = None,
        scale: DeclaredScale | None = None,
        tissue: Tissue | None = None,
        species: Species | None = None,
        orthologues: Species | None = None,
        probes: PathLike | None = None,
        layer: str | None = None,
        truth_kind: TruthKind | None = None,
        sources: Sequence[str] = (),
        replace: bool = False,
    ) -> tuple[Note, ...]:
        """Store a cohort as a dataset. Adding identical content again has no effect.

        Parameters
        ----------
        name
            The dataset's name.
        expression
            A path, a genes x samples DataFrame or an AnnData object.
        truth
            Measured fractions, long or wide: a path or a DataFrame.
        samples
            A sample table with columns such as `subject`: a path or a DataFrame.
        platform, unit, scale, tissue, species, orthologues, probes, layer
            How to read `expression`, as in `mixtruth.deconvolve`.
        truth_kind
            Whether `truth` holds shares of `cells` (the default), of `mrna`, or `relative` values.
        sources
            The profile sets that share donors with the cohort, for leakage detection.
        replace
            Replace a different dataset of this name.

        Returns
        -------
        tuple of Note
            What was inferred about the input or done to it.
        """
        from mixtruth.workflows.datasets import add_dataset

        input_options = InputOptions(
            platform=platform,
            unit=unit,
            scale=scale,
            tissue=tissue,
            species=species,
            orthologues=orthologues,
            probes=probes,
            layer=layer,
        )
        return add_dataset(
            self.warehouse,
            name,
            expression,
            input_options,
            truth_source=truth,
            samples_source=samples,
            truth_kind=truth_kind,
            sources=sources,
            replace=replace,
        )

    def fetch_dataset(self, *names: str, replace: bool = False) -> list[str]:
        """Download and store public cohorts with measured fractions.

        Parameters
        ----------
        *names
            Cohort names, or `all`.
        replace
            Replace different datasets of these names.

        Returns
        -------
        list of str
            The names of the stored datasets.
        """
        from mixtruth.workflows.datasets import fetch_datasets

        return fetch_datasets(self.warehouse, names, replace=replace)

    def list_datasets(self) -> pd.DataFrame:
        """List the datasets.

        Returns
        -------
        pandas.DataFrame
            One row per dataset, with its size, platform, unit, tissue, truth kind and origin.
        """
        from mixtruth.warehouse.lookups import summarise_datasets

        with self.warehouse.read() as connection:
            return summarise_datasets(connection)

    def export_dataset(
        self, name: str, folder: PathLike, *, file_format: str = "tsv", replace: bool = False
    ) -> list[Path]:
        """Write `expression`, `truth` and `samples` files that `add_dataset` reads back.

        Units, sources and the truth kind are written to mixtruth.json in the same directory.

        Parameters
        ----------
        name
            The dataset's name.
        folder
            The output directory.
        file_format
            `tsv`, `csv`, `parquet` or `xlsx`; or `challenge`, for the Challenge's input.csv, its
            expression file and gold_standard.csv.
        replace
            Overwrite existing files.

        Returns
        -------
        list of pathlib.Path
            The expression file, then the truth and sample files if the dataset has them.
        """
        from mixtruth.workflows.datasets import export_dataset

        return export_dataset(
            self.warehouse, name, folder, file_format=file_format, replace=replace
        )

    def remove_dataset(self, name: str) -> None:
        """Delete a dataset's expression and release its name. Stored results keep their scores.

        Parameters
        ----------
        name
            The dataset's name.
        """
        from mixtruth.workflows.datasets import remove_dataset

        remove_dataset(self.warehouse, name)

    def simulate(
        self,
        name: str,
        *,
        design: str | None = None,
        profiles: str | Sequence[str] | None = None,
        n: int | None = None,
        seed: int = 0,
        level: str | None = None,
        types: Sequence[str] | None = None,
        where: Mapping[str, str | Sequence[str]] | None = None,
        bounds: Any = None,
        proportions: Any = None,
        extremal: bool = False,
        fractions: Any = None,
        drop: Sequence[str] | None = None,
        background: str | None = None,
        spiked: Sequence[str] | None = None,
        spike_levels: Sequence[float] | None = None,
        keep_odd_donors: bool = False,
        replicates: str | None = None,
        unit: str | None = None,
        noise: float = 0.0,
        depth: float | None = None,
        mrna_content: Any = None,
        split: bool = False,
        replace: bool = False,
    ) -> Simulation:
        """Mix purified profiles into a dataset with known truth.

        Parameters
        ----------
        name
            The dataset's name.
        design
            `unconstrained` (the default), `biological`, `challenge`, `in-vitro`, `in-silico`,
            `spike-in`, `table` (the default with `fractions`), `pure` or `pseudo-bulk`.
        profiles
            Names of profile sets. Default: `builtin`.
        n
            The number of mixtures (default 100); for spike-ins, per type, level and batch
            (default 5).
        seed
            The seed of all random draws.
        level, types
            Mix the `coarse` or `fine` types and cancer, or the listed types. Default: all types
            of the profiles, or the fine level of `builtin`.
        where
            Use only the purified samples with these values in these columns of their sample table.
        bounds, proportions
            A model that replaces the published one; see `mixtruth.biological_bounds`.
        extremal
            Select the most distant mixtures from a larger number of candidates.
        fractions
            A table of mixtures x cell types.
        drop
            Cell types to remove after the design; the remaining fractions are rescaled.
        background
            For spike-ins, the rest of each mixture: `unconstrained` or `biological`.
        spiked
            For spike-ins, the cell types to spike. Default: all.
        spike_levels
            For spike-ins, the fractions; 0 is always added. Default: 49 levels up to 0.4.
        keep_odd_donors
            For pseudo-bulk, skip the check of each donor's profiles.
        replicates
            Use a `random` sample per type and mixture, each type's `median`, or one per `batch`.
        unit
            The unit of the mixtures: `tpm` or `counts`.
        noise
            The maximum relative noise per gene, such as 0.2.
        depth
            The number of reads to draw per mixture.
        mrna_content
            `typical`, `observed`, or values by cell type. The truth then counts cells.
        split
            Store the Challenge's subsets as NAME-DS1, NAME-DS2 and so on, instead of one dataset.
        replace
            Replace a different dataset of this name.

        Returns
        -------
        Simulation
            The fractions, truth, sample table and expression of the mixtures.
        """
        from mixtruth.workflows.simulate import simulate_dataset

        return simulate_dataset(
            self.warehouse,
            name,
            design=design,
            profiles=profiles,
            n=n,
            seed=seed,
            level=level,
            types=types,
            where=where,
            bounds=bounds,
            proportions=proportions,
            extremal=extremal,
            fractions=fractions,
            drop=drop,
            background=background,
            spiked=spiked,
            spike_levels=spike_levels,
            keep_odd_donors=keep_odd_donors,
            replicates=replicates,
            unit=unit,
            noise=noise,
            depth=depth,
            mrna_content=mrna_content,
            split=split,
            replace=replace,
        )
