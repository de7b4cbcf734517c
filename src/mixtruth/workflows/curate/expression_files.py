"""GEO's sources of expression for a series, in order of preference."""

import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from mixtruth.core.expression import Unit
from mixtruth.core.names import parse_choice
from mixtruth.geo import ncbi
from mixtruth.geo.client import NcbiClient
from mixtruth.workflows.curate.selection import SeriesSelection

_TABLE_EXTENSION = re.compile(
    r"\.(txt|tsv|csv|tab|sf|results|counts?|xlsx?)(\.gz)?$", re.IGNORECASE
)
_NON_EXPRESSION_NAME = re.compile(
    r"diff(erential|_?exp)|cuffdiff|(?<![a-z])degs?(?![a-z])|meta_?data|readme|filelist|barcodes|junction|peaks",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ExpressionSource:
    description: str
    fetch: Callable[[], Path]
    unit: Unit | None = None
    """The unit that the source or its file name indicates."""
    needs_platform: bool = False
    is_supplementary_table: bool = False
    """Such a table may hold only some samples, and is then joined with the others."""


def iterate_expression_sources(
    client: NcbiClient, selection: SeriesSelection, temporary_directory: Path
) -> Iterator[ExpressionSource]:
    """Yield the sources of a series. A source is downloaded only when its `fetch` is called."""
    gse, samples = selection.gse, selection.samples
    assay, gpl = samples.iloc[0][["assay", "gpl"]]
    if assay != "rnaseq":
        fetch_matrix = partial(ncbi.fetch_series_matrix, client, gse, gpl)
        yield ExpressionSource("the series matrix", fetch_matrix, needs_platform=True)
        yield ExpressionSource("the family SOFT file", partial(ncbi.fetch_family, client, gse))
    if assay == "array":
        return
    if selection.species in ncbi.COUNT_ASSEMBLIES:
        fetch_counts = partial(ncbi.fetch_counts, client, gse, selection.species)
        yield ExpressionSource("NCBI's counts", fetch_counts, "counts")
    for url in _select_table_urls(selection.series_files):
        name, fetch_table = url.rpartition("/")[2], partial(ncbi.fetch_supplementary, client, url)
        yield ExpressionSource(name, fetch_table, _infer_unit(name), is_supplementary_table=True)
    sample_urls = [urls[0] for files in samples["files"] if (urls := _select_table_urls(files))]
    if sample_urls:
        fetch_samples = partial(
            _download_to_directory, client, sample_urls, temporary_directory / gse
        )
        yield ExpressionSource(
            "the samples' own files", fetch_samples, _infer_unit(sample_urls[0].rpartition("/")[2])
        )


def _infer_unit(file_name: str) -> Unit | None:
    """Return the unit in `file_name`, except "counts", which submitters use for any table."""
    units = set(re.findall(r"(?<![a-z])(tpm|[fr]pkm|cpm)(?![a-z0-9])", file_name.lower()))
    return parse_choice("unit", units.pop(), get_args(Unit)) if len(units) == 1 else None


def _select_table_urls(urls: list[str]) -> list[str]:
    """Return the expression tables in `urls`; raw counts and TPM first, as their unit is clear."""
    tables = [
        url for url in urls if _TABLE_EXTENSION.search(url) and not _NON_EXPRESSION_NAME.search(url)
    ]
    return sorted(tables, key=lambda url: not re.search("raw|tpm|abundance|quant", url, re.I))


def _download_to_directory(client: NcbiClient, urls: list[str], directory: Path) -> Path:
    directory.mkdir(parents=True)
    for url in urls:
        shutil.copy(ncbi.fetch_supplementary(client, url), directory)
    return directory
