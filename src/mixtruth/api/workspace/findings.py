"""`Workspace` methods that test cell types against sample variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mixtruth.api.workspace.base import WorkspaceBase

if TYPE_CHECKING:
    from mixtruth.analysis.results import Analysis


class FindingCommands(WorkspaceBase):
    def compare(
        self,
        dataset: str | Sequence[str],
        by: str,
        *,
        groups: Sequence[str] | None = None,
        baseline: str | None = None,
        time: str | None = None,
        **options: Any,
    ) -> Analysis:
        """Compare each cell type between groups of samples.

        Parameters
        ----------
        dataset
            A dataset's name, or several. Each is analysed by itself, and the effects are pooled.
        by
            The column of the sample table that defines the groups.
        groups
            Compare only these groups, in this order.
        baseline
            Compare every other group with this one. Default: all pairs of groups.
        time
            A column of visits. The groups are then compared on each subject's change.
        **options
            Those below, which `associate` and `survival` share.

        Other Parameters
        ----------------
        covariates : list of str
            Adjust for these sample columns, estimates (such as `cancer`), gene sets or genes.
        method : str
            One method, as in `benchmark`. Default: a single dataset's latest saved deconvolution,
            else `mixtruth`.
        gene_sets : path
            A GMT file. Its sets are scored by ssGSEA and tested beside the cell types.
        subject : str
            The column that identifies subjects. Default: `subject`, if present.
        level, types
            Test the `coarse` or `fine` types, or the listed types. Default: all estimated types.
        include_flagged : bool
            Whether to keep the samples that the method flagged as unreliable.
        report : path
            Write an HTML report to this file, and attach it and its figures to the MLflow run.
        tags : dict
            Keys and values to store with the analysis, in the table `tags` and in MLflow.
        seed, accept_licence
            As in `mixtruth.deconvolve`.

        Returns
        -------
        Analysis
            Its `table` has one row per dataset, cell type and pair of groups.
        """
        from mixtruth.workflows.analysis.commands import run_comparison

        return run_comparison(
            self.warehouse, dataset, by, options, groups=groups, baseline=baseline, time=time
        )

    def associate(self, dataset: str | Sequence[str], variable: str, **options: Any) -> Analysis:
        """Regress each cell type on a continuous variable.

        Parameters
        ----------
        dataset, **options
            As in `compare`.
        variable
            A numeric column of the sample table, or a gene, whose log2 expression is used.

        Returns
        -------
        Analysis
            In its `table`, `effect` is the change of the estimate per unit of `variable`.
        """
        from mixtruth.workflows.analysis.commands import run_association

        return run_association(self.warehouse, dataset, variable, options)

    def survival(
        self, dataset: str | Sequence[str], time: str, event: str, **options: Any
    ) -> Analysis:
        """Fit a Cox model to each cell type, and Kaplan-Meier curves split at its median.

        Parameters
        ----------
        dataset, **options
            As in `compare`.
        time
            The column of times to the event or to censoring.
        event
            The column that marks events: 1, TRUE, `Dead` or `1:DECEASED`, for example.

        Returns
        -------
        Analysis
            In its `table`, `effect` is the log hazard ratio per standard deviation.
        """
        from mixtruth.workflows.analysis.commands import run_survival

        return run_survival(self.warehouse, dataset, time, event, options)
