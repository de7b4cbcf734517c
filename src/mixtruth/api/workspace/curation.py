"""`Workspace` methods that curate GEO samples."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from mixtruth.api.workspace.base import WorkspaceBase
from mixtruth.core.expression import DeclaredScale, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions
from mixtruth.core.purified import Profiles
from mixtruth.core.species import Species

if TYPE_CHECKING:
    from mixtruth.profiles.conditions import Where
    from mixtruth.workflows.curate.decision_exchange import DecisionImport
    from mixtruth.workflows.curate.relabel import Scan
    from mixtruth.workflows.curate.scan import ScanSource
    from mixtruth.workflows.curate.search import Assay
    from mixtruth.workflows.curate.series_profiles import ProfileBatch


class CurationCommands(WorkspaceBase):
    def curate_scan(
        self,
        sources: ScanSource | Iterable[ScanSource] | None = None,
        *,
        search: str | None = None,
        assay: Assay | None = None,
        limit: int | None = None,
        rules: PathLike | None = None,
        refresh: bool = False,
        species: Species = "human",
        dry_run: bool = False,
        tags: Mapping[str, Any] | None = None,
    ) -> Scan:
        """Store and label GEO sample annotations.

        With neither `sources` nor `search`, it relabels the stored samples. Review decisions are
        never changed. Each source is stored atomically; if some fail, the others are stored and
        one error lists the failures.

        Parameters
        ----------
        sources
            Files, tables, GEOparse objects or accessions.
        search
            A GEO query; the matching series are scanned.
        assay
            Restrict `search` to `rnaseq` or `array`.
        limit
            The maximum number of series from `search`.
        rules
            `mixtruth`, `challenge` or the path of a rule file. Default: the rule set of the
            latest scan, as it was then, or else `mixtruth`.
        refresh
            Bypass the download cache.
        species
            The species to `search` for, and that of samples whose organism is unknown. Human,
            mouse and rat samples are all stored and labelled.
        dry_run
            Relabel without storing, to see the `changes` that `rules` would make.
        tags
            Keys and values to store with the scan, in the table `tags` and in MLflow.

        Returns
        -------
        Scan
            A summary of the scanned samples.
        """
        from mixtruth.workflows.curate.scan import curate_scan

        return curate_scan(
            self.warehouse,
            sources,
            search=search,
            assay=assay,
            limit=limit,
            rules=rules,
            refresh=refresh,
            species=species,
            dry_run=dry_run,
            tags=tags,
        )

    def curate_review(
        self,
        *,
        cell_type: str | None = None,
        everything: bool = False,
        limit: int | None = None,
        species: Species = "human",
        series: str | None = None,
        unmatched: bool = False,
    ) -> pd.DataFrame:
        """Build the review sheet, which `curate_decide` accepts once it is filled in.

        Parameters
        ----------
        cell_type
            Include only this cell type and its subsets.
        everything
            Also include excluded and already decided annotations.
        limit
            The maximum number of rows.
        species
            `human`, `mouse` or `rat`.
        series
            Include only annotations that occur in this series.
        unmatched
            List the annotations in which no rule found a cell type, instead of the others.

        Returns
        -------
        pandas.DataFrame
            One row per distinct annotation, with empty `decision` and `note` columns. Conflicting
            and uncertain labels precede unreviewed ones; each group is sorted by sample count.
        """
        from mixtruth.workflows.curate.review import curate_review

        return curate_review(
            self.warehouse,
            cell_type=cell_type,
            everything=everything,
            limit=limit,
            species=species,
            series=series,
            unmatched=unmatched,
        )

    def curate_decide(
        self, decisions: PathLike | pd.DataFrame | Mapping[str, str], *, reviewer: str | None = None
    ) -> pd.DataFrame:
        """Record review decisions. All are validated before any is stored.

        Stored profiles whose label is overridden are flagged.

        Parameters
        ----------
        decisions
            A filled review sheet, or a mapping from annotation ids, samples or series to
            decisions. A decision is `accept`, `reject`, `undo` or the correct cell type.
        reviewer
            The reviewer's name. Default: the login name.

        Returns
        -------
        pandas.DataFrame
            The recorded decisions.
        """
        from mixtruth.workflows.curate.review import curate_decide

        return curate_decide(self.warehouse, decisions, reviewer=reviewer)

    def curate_export_decisions(self) -> pd.DataFrame:
        """List all review decisions, for `curate_import_decisions` in another workspace.

        Returns
        -------
        pandas.DataFrame
            One row per decision and sample, oldest first, with `reviewer` and `decided_at` (UTC).
        """
        from mixtruth.workflows.curate.decision_exchange import curate_export_decisions

        return curate_export_decisions(self.warehouse)

    def curate_import_decisions(self, decisions: PathLike | pd.DataFrame) -> DecisionImport:
        """Add exported decisions, keeping their reviewer and time. The latest decision counts.

        Parameters
        ----------
        decisions
            The result of `curate_export_decisions`, or a file that holds it. Decisions that are
            already present, and samples that this workspace lacks, are skipped.

        Returns
        -------
        DecisionImport
            The `imported` rows, the `skipped` accessions, and `notes`.
        """
        from mixtruth.workflows.curate.decision_exchange import curate_import_decisions

        return curate_import_decisions(self.warehouse, decisions)

    def curate_export(
        self,
        table: Literal["samples", "series"] = "samples",
        *,
        assay: Assay | None = None,
        illumina: bool = False,
        species: Species = "human",
        where: Where | None = None,
    ) -> pd.DataFrame:
        """List the curated samples or series, with review decisions applied.

        Parameters
        ----------
        table
            `samples`, or `series` for the cell populations of each series.
        assay
            Include only `rnaseq` or `array`.
        illumina
            Include RNA-seq only from HiSeq and NextSeq instruments, as the Challenge did.
        species
            `human`, `mouse` or `rat`.
        where
            Include only samples with these values of these attributes or raw characteristics,
            such as `{"disease": "control"}`.

        Returns
        -------
        pandas.DataFrame
            The requested table.
        """
        from mixtruth.workflows.curate.export import curate_export

        return curate_export(
            self.warehouse, table, assay=assay, illumina=illumina, species=species, where=where
        )

    def curate_profiles(
        self,
        series: str | Iterable[str] | None = None,
        source: Any = None,
        *,
        name: str | None = None,
        gpl: str | None = None,
        where: Where | None = None,
        probes: PathLike | None = None,
        unit: Unit | None = None,
        scale: DeclaredScale | None = None,
        species: Species | None = None,
        check: bool = True,
        replace: bool = False,
        scheduler: str | None = None,
    ) -> Profiles | ProfileBatch:
        """Store the expression of curated samples as profile sets, one per series.

        Parameters
        ----------
        series
            One accession, a list of them, or None for every series with samples that meet `where`.
        source
            A series matrix, a family SOFT file, a GEOparse object, a table whose columns are
            accessions or titles, a list of such tables, or a directory of per-sample files. For
            many series, a mapping from accessions to those. If None, it is downloaded.
        name
            The profile set's name. Default: the series accession.
        gpl
            The platform to use, for a series with several.
        where
            Load only samples with these values, as in `curate_export`.
        probes, unit, scale
            How to read the expression, as in `mixtruth.deconvolve`.
        species
            The species of the samples to load. Default: human.
        check, replace
            As in `add_profiles`.
        scheduler
            The address of a Dask scheduler whose workers parse the files.

        Returns
        -------
        Profiles or ProfileBatch
            For one accession, the stored `expression` and `samples`. Otherwise, the status of each
            set: a failed series raises no error, and a set that is already stored is kept.
        """
        from mixtruth.workflows.curate.series_profiles import curate_profiles

        return curate_profiles(
            self.warehouse,
            series,
            source,
            name=name,
            gpl=gpl,
            where=where,
            input_options=InputOptions(probes=probes, unit=unit, scale=scale, species=species),
            check=check,
            replace=replace,
            scheduler=scheduler,
        )
