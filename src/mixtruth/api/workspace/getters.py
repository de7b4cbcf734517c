"""`Workspace` methods that return stored objects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mixtruth.api.workspace.base import WorkspaceBase

if TYPE_CHECKING:
    from mixtruth.core.estimates import Estimate
    from mixtruth.core.purified import Profiles
    from mixtruth.warehouse.benchmarks import Benchmark
    from mixtruth.workflows.stored_results import StoredDataset


class GetterCommands(WorkspaceBase):
    def get_dataset(self, name: str) -> StoredDataset:
        """Load a dataset.

        Parameters
        ----------
        name
            The dataset's name.

        Returns
        -------
        StoredDataset
            Its `expression`, `truth`, `samples` and `sources`.
        """
        from mixtruth.workflows.stored_results import get_dataset

        return get_dataset(self.warehouse, name)

    def get_profiles(self, name: str = "builtin", *, include_unusable: bool = False) -> Profiles:
        """Load a profile set.

        Parameters
        ----------
        name
            The profile set's name.
        include_unusable
            Keep flagged and unlabelled samples, which are neither mixed nor trained on.

        Returns
        -------
        Profiles
            Its `expression` and `samples`. `mixtruth.train_references` takes a list of them.
        """
        from mixtruth.warehouse.profile_sets import load_profiles

        return load_profiles(self.warehouse, name, include_unusable=include_unusable)

    def get_benchmark(self, benchmark_id: int | None = None) -> Benchmark:
        """Load a benchmark.

        Parameters
        ----------
        benchmark_id
            Default: the benchmark that was run or repeated last.

        Returns
        -------
        Benchmark
            As `benchmark` returned it.
        """
        from mixtruth.warehouse.benchmarks import load_benchmark

        self.warehouse.require_exists()
        with self.warehouse.read() as connection:
            return load_benchmark(connection, benchmark_id)

    def get_estimate(self, source: str | int, method: str | None = None) -> Estimate:
        """Load the result of a run, from a saved deconvolution, a benchmark or a study.

        Parameters
        ----------
        source
            A `run_id`, or the name of a dataset, whose newest run of `method` is loaded.
        method
            An entrant, such as `epic:builtin`, or the name of a method that has one entrant.
            Required if several have run on the dataset.

        Returns
        -------
        Estimate
            As `mixtruth.deconvolve` returns it, with its `run_id`.
        """
        from mixtruth.workflows.stored_results import get_estimate

        return get_estimate(self.warehouse, source, method)
