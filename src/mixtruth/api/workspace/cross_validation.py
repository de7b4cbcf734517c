"""`Workspace.study_cross_validation`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from mixtruth.api.workspace.base import WorkspaceBase

if TYPE_CHECKING:
    from mixtruth.workflows.studies.results import Study


class CrossValidationCommands(WorkspaceBase):
    def study_cross_validation(
        self,
        methods: Iterable[Any] | None = None,
        *,
        profiles: str | Sequence[str] | None = None,
        study_column: str | None = None,
        hold_out: str | Sequence[str] | None = None,
        datasets: str | Sequence[str] | None = None,
        background: str | Sequence[str] | None = None,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        train_types: Sequence[str] | None = None,
        design: Literal["unconstrained", "biological"] = "unconstrained",
        n: int = 100,
        noise: float = 0.0,
        bootstraps: int = 1000,
        seed: int = 0,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Study:
        """Train without each study in turn, and rank the methods on mixtures of that study.

        Parameters
        ----------
        methods
            As in `benchmark`. An algorithm is trained on each fold unless it names a reference;
            an own method receives the fold's `training_profiles`. Default: all trainable ones.
        profiles
            Names of profile sets, one per study. Default: the studies of `builtin`.
        study_column
            The column of the sample tables that names each sample's study.
        hold_out
            The studies to mix from. Default: each one, or none if there are `datasets`.
        datasets
            Datasets with truth to test on. Each is a fold that trains without its sources.
        background
            As in `train`.
        level, types
            The cell types to train, mix and rank. Default: train and mix the coarse types and
            every label outside them, and rank as `benchmark` does.
        train_types
            The cell types to train, if they differ from those, such as their subsets.
        design, n, noise
            The mixtures of each held-out study, as in `simulate`.
        bootstraps, seed, scheduler, accept_licence, tags
            As in `benchmark`.

        Returns
        -------
        Study
            Its `summary` is the pooled leaderboard, `benchmark.scores` has each fold's scores,
            and `tables["cross_validation_folds"]` what each fold was trained on.
        """
        from mixtruth.workflows.studies.cross_validation import run_cross_validation

        return run_cross_validation(
            self.warehouse,
            methods,
            profiles=profiles,
            study_column=study_column,
            hold_out=hold_out,
            datasets=datasets,
            background=background,
            level=level,
            types=types,
            train_types=train_types,
            design=design,
            n=n,
            noise=noise,
            bootstraps=bootstraps,
            seed=seed,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )
