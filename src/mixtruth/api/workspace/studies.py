"""`Workspace` methods that run and record studies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase

if TYPE_CHECKING:
    from mixtruth.workflows.recording import Files
    from mixtruth.workflows.studies.results import Study


class StudyCommands(WorkspaceBase):
    def study_within_sample(
        self,
        datasets: str | Sequence[str] | None = None,
        methods: Iterable[Any] | None = None,
        *,
        profiles: str | Sequence[str] | None = None,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        seed: int = 0,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Study:
        """Score methods across the cell types of each sample, and test which tie with the best.

        With neither `datasets` nor `profiles`, it uses every dataset with truth or, if there is
        none, mixtures of `builtin`.

        Parameters
        ----------
        datasets
            Names of datasets with truth.
        methods
            As in `benchmark`.
        profiles
            Names of profile sets to simulate additional datasets from.
        level, types
            Score one level, or the listed types. Default: the coarse and fine types, separately.
        seed, scheduler, accept_licence
            As in `mixtruth.deconvolve`.
        tags
            As in `benchmark`.

        Returns
        -------
        Study
            Its `tables` are `within_sample_scores` and `within_sample_ties`.
        """
        from mixtruth.workflows.studies.within_sample import run_within_sample_study

        return run_within_sample_study(
            self.warehouse,
            datasets,
            methods,
            profiles=profiles,
            level=level,
            types=types,
            seed=seed,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )

    def study_specificity(
        self,
        methods: Iterable[Any] | None = None,
        *,
        profiles: str | Sequence[str] | None = None,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        seed: int = 0,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Study:
        """Measure spillover: each cell type's estimate in purified samples of other types.

        Parameters
        ----------
        methods
            As in `benchmark`.
        profiles
            Names of profile sets. Default: `builtin`.
        level, types
            Score one level, or the listed types. Default: all coarse and fine types.
        seed, scheduler, accept_licence
            As in `mixtruth.deconvolve`.
        tags
            As in `benchmark`.

        Returns
        -------
        Study
            Its `tables` are `spillover` and `spillover_samples`.
        """
        from mixtruth.workflows.studies.specificity import run_specificity_study

        return run_specificity_study(
            self.warehouse,
            methods,
            profiles=profiles,
            level=level,
            types=types,
            seed=seed,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )

    def study_sensitivity(
        self,
        methods: Iterable[Any] | None = None,
        *,
        profiles: str | Sequence[str] | None = None,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        background: Literal["unconstrained", "biological"] | None = None,
        spike_levels: Sequence[float] | None = None,
        n: int = 5,
        seed: int = 0,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Study:
        """Find each cell type's detection limit by spiking it into mixtures.

        The defaults produce about 20,000 mixtures.

        Parameters
        ----------
        methods
            As in `benchmark`.
        profiles
            Names of profile sets. Default: `builtin`.
        level, types
            Spike one level, or the listed types. Default: all coarse and fine types.
        background
            The rest of each mixture: `unconstrained` or `biological`. Default: both.
        spike_levels
            The spiked fractions; 0 is always added. Default: 49 levels up to 0.4.
        n
            The number of mixtures per spike level in each of two batches.
        seed, scheduler, accept_licence
            As in `mixtruth.deconvolve`.
        tags
            As in `benchmark`.

        Returns
        -------
        Study
            Its `tables` are `detection_limits` and `detection_tests`.
        """
        from mixtruth.workflows.studies.sensitivity import run_sensitivity_study

        return run_sensitivity_study(
            self.warehouse,
            methods,
            profiles=profiles,
            level=level,
            types=types,
            background=background,
            spike_levels=spike_levels,
            n=n,
            seed=seed,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )

    def study_context(
        self,
        cancer: str | Sequence[str],
        healthy: str | Sequence[str] | None = None,
        methods: Iterable[Any] | None = None,
        *,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        seed: int = 0,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Study:
        """Test whether each cell type is estimated less accurately in some datasets than in others.

        Parameters
        ----------
        cancer
            Names of cancer-associated datasets with truth, or of profile sets, from each of which
            unconstrained mixtures are simulated.
        healthy
            The same for healthy donors. Default: `builtin`, without its samples from tumours.
        methods
            At least two, as in `benchmark`.
        level, types
            Test one level, or the listed types. Default: all coarse and fine types.
        seed, scheduler, accept_licence
            As in `mixtruth.deconvolve`.
        tags
            As in `benchmark`.

        Returns
        -------
        Study
            Its `tables` are `context_scores`, `context_effects` and `context_anova`.
        """
        from mixtruth.workflows.studies.context import run_context_study

        return run_context_study(
            self.warehouse,
            cancer,
            healthy,
            methods,
            level=level,
            types=types,
            seed=seed,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )

    def record_study(
        self,
        study: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | pd.DataFrame | None = None,
        files: Files | None = None,
        runs: Any = (),
        tables: Mapping[str, pd.DataFrame] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> int:
        """Store a custom analysis in the warehouse, and mirror it to MLflow.

        Parameters
        ----------
        study
            The name of the analysis.
        parameters
            Its settings, stored as JSON.
        metrics
            A mapping, or a DataFrame of entrants (the index) x metrics whose rows become child
            runs in MLflow.
        files
            A mapping from file names to bytes, text, or DataFrames, which are written as Parquet.
        runs
            The stored runs that the analysis used: a `Benchmark`, a `Study`, a saved `Estimate`
            or a `run_id`; a list of them; or a mapping from entrant names to them.
        tables
            A mapping from table names to rows. Each table is created on first use, with a column
            `study_id`; later studies append to it. An index is stored unless it numbers the rows.
        tags
            Labels to find it by, in the table `tags` and in MLflow.

        Returns
        -------
        int
            The `study_id`.
        """
        from mixtruth.workflows.user_studies import record_user_study

        return record_user_study(
            self.warehouse,
            study,
            parameters=parameters,
            metrics=metrics,
            files=files,
            runs=runs,
            tables=tables,
            tags=tags,
        )
