"""`Workspace` methods that run deconvolution methods and report their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.estimates import Estimate
from mixtruth.core.files import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from mixtruth.reports.page import Report
    from mixtruth.warehouse.benchmarks import Benchmark
    from mixtruth.workflows.demo import Demo


class AnalysisCommands(WorkspaceBase):
    def demo(self, *, seed: int = 0, announce: Callable[[str], None] | None = None) -> Demo:
        """Simulate two datasets, rank every algorithm that has a `builtin` reference, and report.

        The datasets are `demo:unconstrained` and `demo:biological`.

        Parameters
        ----------
        seed
            The seed of all random draws.
        announce
            A callback, such as `print`, that receives a progress message before each step.

        Returns
        -------
        Demo
            The `benchmark`, and the path of the `report`: demo.html in the workspace.
        """
        from mixtruth.workflows.demo import run_demo

        return run_demo(self.warehouse, seed=seed, on_progress=announce)

    def deconvolve(self, expression: Any, method: str = "mixtruth", **settings: Any) -> Estimate:
        """Call `mixtruth.deconvolve` with this workspace, for trained references and for `save`.

        Parameters
        ----------
        expression, method, **settings
            As in `mixtruth.deconvolve`.

        Returns
        -------
        Estimate
            Its `values` are samples x cell types.
        """
        from mixtruth.api.deconvolve import deconvolve

        return deconvolve(expression, method, workspace=self, **settings)

    def benchmark(
        self,
        datasets: Sequence[str] | None = None,
        methods: Iterable[Any] | None = None,
        *,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        bootstraps: int | None = None,
        seed: int | None = None,
        config: PathLike | None = None,
        time_limit: float | None = None,
        scheduler: str | None = None,
        accept_licence: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Benchmark:
        """Run methods on datasets with truth, rank them, and store the results.

        Parameters
        ----------
        datasets
            Dataset names. Default: all datasets with truth.
        methods
            Each is `NAME`, `NAME:REFERENCE`, a function or an `OwnMethod`; or a mapping from names
            to functions. Default: all built-in methods.
        level
            Rank on the Challenge's `coarse` or `fine` types, by its rules.
        types
            Rank on these cell types. Mutually exclusive with `level`.
        bootstraps
            The number of resamples behind intervals and ties. Default: 1,000.
        seed
            The seed of all random draws. Default: 0.
        config
            A TOML file that adds methods and supplies the arguments that are None.
        time_limit
            The timeout in seconds per run, for each `OwnMethod` that sets none.
        scheduler, accept_licence
            As in `mixtruth.deconvolve`.
        tags
            Keys and values to store with the benchmark, in the table `tags` and in MLflow.

        Returns
        -------
        Benchmark
            `benchmark_id`, `leaderboard`, `scores`, `best_by_type`, `skipped` and `notes`.
        """
        from mixtruth.workflows.benchmark import run_benchmark

        return run_benchmark(
            self.warehouse,
            datasets,
            methods,
            level=level,
            types=types,
            bootstraps=bootstraps,
            seed=seed,
            config_path=config,
            time_limit=time_limit,
            scheduler=scheduler,
            accept_licence=accept_licence,
            tags=tags,
        )

    def compare_runs(
        self,
        first: str | int,
        second: str | int,
        *,
        types: str | Sequence[str] | None = None,
        bootstraps: int = 1000,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Compare two entrants of any benchmarks on the (dataset, cell type) pairs that they share.

        Parameters
        ----------
        first, second
            Each is `BENCHMARK_ID/ENTRANT`; or `ENTRANT`, `METHOD@VERSION` or a `run_id`, in the
            latest benchmark that has it.
        types
            The cell types to compare. Default: the shared pairs that either benchmark ranked.
        bootstraps
            The number of paired resamples behind the intervals.
        seed
            The seed of the resamples.

        Returns
        -------
        pandas.DataFrame
            The overall row, which has no `dataset`, then one row per pair. `difference` is
            `second_pearson` minus `first_pearson`; `low` and `high` are its 95% interval.
        """
        from mixtruth.workflows.run_comparison import compare_runs

        return compare_runs(
            self.warehouse, first, second, types=types, bootstraps=bootstraps, seed=seed
        )

    def materialise(
        self, datasets: str | Sequence[str] | None = None, *, builtin: bool = False
    ) -> None:
        """Store simulated expression, or the built-in profiles and signatures, for SQL.

        Parameters
        ----------
        datasets
            Simulated datasets to add to the view `expression`.
        builtin
            Add the built-in profiles to `profile_expression` and `normalised_profile_expression`,
            and the built-in reference to `signatures`.
        """
        from mixtruth.workflows.materialise import materialise_expression

        materialise_expression(self.warehouse, datasets, builtin=builtin)

    def report(
        self,
        dataset: str | None = None,
        *,
        benchmark: int | None = None,
        methods: Any = None,
        by: str | None = None,
        subject: str | None = None,
        baseline: str | None = None,
        level: Literal["coarse", "fine"] | None = None,
        types: Sequence[str] | None = None,
        seed: int = 0,
        accept_licence: bool = False,
        out: PathLike | None = None,
    ) -> Report:
        """Build an HTML report on a dataset, or on a benchmark and the latest studies.

        With neither `dataset` nor `benchmark`, it covers the latest benchmark or saved
        deconvolution. The page and its figures are logged to MLflow.

        Parameters
        ----------
        dataset
            The dataset's name.
        benchmark
            A `benchmark_id`. Mutually exclusive with `dataset`, `methods` and `by`.
        methods
            As in `benchmark`; the first is the primary one. Default: the dataset's saved
            deconvolutions, else `mixtruth`, `quantiseq`, `xcell` and `mcp_counter`.
        by, subject, baseline
            Add a comparison of groups, as in `compare`.
        level, types
            Show and test only the `coarse` or `fine` types, or the listed types.
        seed, accept_licence
            As in `mixtruth.deconvolve`.
        out
            The HTML file to write.

        Returns
        -------
        Report
            The page and its figures.
        """
        from mixtruth.workflows.report import create_report

        return create_report(
            self.warehouse,
            dataset,
            benchmark_id=benchmark,
            methods=methods,
            by=by,
            subject=subject,
            baseline=baseline,
            level=level,
            types=types,
            seed=seed,
            accept_licence=accept_licence,
            out=out,
        )
