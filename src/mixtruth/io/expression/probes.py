"""Platform files, which map the probes of an array to genes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import GeneMatrix
from mixtruth.core.genes import get_gene_annotation, is_gene_id, resolve_species
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.core.species import Species
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.sources import describe_source
from mixtruth.io.tables.reader import TableSource, find_column, read_table

_GENE_HEADING = re.compile(r"symbol|gene|entrez|ensembl|refseq|gbacc|^to$|^orf$")
_PROBE_ID = re.compile(r"(_at|_st)$|^(AFFX-|ILMN_\d|A_\d\d_P\d|TC\d+\.hg)")
"""Matches Affymetrix, Illumina and Agilent probe ids."""


def reject_probe_ids(raw: RawMatrix) -> None:
    """Raise `InputError` if the rows of `raw` are probes instead of genes."""
    heading, ids = raw.labels[0]
    sampled_ids = ids[:: max(1, len(ids) // 200)]
    match_count = sum(_PROBE_ID.search(name) is not None for name in sampled_ids)
    if 2 * match_count > len(sampled_ids) or (heading == "ID_REF" and is_gene_id(ids).mean() < 0.5):
        raise InputError(
            f"{raw.source_name} has probe ids ({format_examples(ids)}); expected gene ids. Pass "
            "the array's platform file, such as GEO's GPL table, as --probes.",
            code="probes_required",
        )


def map_probes_to_genes(matrix: GeneMatrix, symbols: pd.Series, source_name: str) -> GeneMatrix:
    """Rename each probe to its entry in `symbols`, and drop the probes without one."""
    row_symbols = symbols.reindex(matrix.genes)
    rows = np.flatnonzero(row_symbols.notna())
    if not len(rows) or len(rows) < 0.1 * min(len(row_symbols), len(symbols)):
        raise InputError(
            f"The probes of {source_name} ({format_examples(matrix.genes)}) do not match the "
            f"platform file ({format_examples(symbols.index)}). Pass the file of the same array.",
            code="platform_file_mismatch",
        )
    message = f"The platform file maps {len(rows):,} of {len(row_symbols):,} probes to one gene."
    renamed = replace(matrix, genes=pd.Index(row_symbols.to_numpy(), dtype=object))
    return renamed.take_genes(rows).add_notes(Note("probes_mapped", "info", message))


def read_platform(source: TableSource | pd.Series, species: Species | None = None) -> pd.Series:
    """Return gene symbols by probe, from a GEO platform file or any table of probes and genes.

    A probe of several genes is dropped, unless exactly one of them is protein-coding.
    """
    if isinstance(source, pd.Series):
        source = source.rename("gene").rename_axis("probe").reset_index()
    table = read_table(source, drop_duplicate_columns=True)
    probe_column = find_column(table, "ID", "probe", "probe id", "probe set id", "ID_REF", "from")
    table = table.set_index(table.columns[0] if probe_column is None else probe_column)
    table = table[table.index != ""]
    gene_column = _select_gene_column(table)
    if gene_column is None or not _count_mapped_probes(ids := _split_gene_ids(table[gene_column])):
        raise InputError(
            f"{describe_source(source, 'The platform table')} has no column of gene symbols or "
            f"ids; its columns are {format_examples(table.columns, 8)}. Pass a table of probes "
            "and their genes.",
            code="invalid_platform_file",
        )
    annotation = get_gene_annotation(resolve_species(ids, species))
    symbols = pd.Series(annotation.to_symbols(ids), ids.index) if annotation.has_tables else ids
    pairs = symbols.dropna().rename("symbol").rename_axis("probe").reset_index().drop_duplicates()
    pairs = pairs[annotation.is_coding(pairs.symbol) | ~pairs.probe.duplicated(keep=False)]
    return pairs.drop_duplicates("probe", keep=False).set_index("probe").symbol


def _select_gene_column(table: pd.DataFrame) -> str | None:
    candidates = [column for column in table if _GENE_HEADING.search(normalise_name(column))]
    # Symbols win ties, because other ids can be mapped only for a species with tables.
    candidates = sorted(
        candidates or table.columns[:2], key=lambda column: "symbol" not in normalise_name(column)
    )
    step = max(1, len(table) // 2000)
    return max(
        candidates,
        key=lambda column: _count_mapped_probes(_split_gene_ids(table[column][::step])),
        default=None,
    )


def _split_gene_ids(cells: pd.Series) -> pd.Series:
    """Return one entry per gene of each probe."""
    ids = cells.str.split(r"\s*(?:///|[|,;])\s*", regex=True).explode()
    # Affymetrix's gene_assignment is "accession // symbol // title // ...".
    ids = ids.str.replace(r"^\S+ // (\S+) //.*", r"\1", regex=True)
    return ids[~ids.isin(["", "---", "NA"])]


def _count_mapped_probes(ids: pd.Series) -> int:
    return ids.index[is_gene_id(ids)].nunique()
