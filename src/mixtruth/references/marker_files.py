"""Reading marker genes from GMT files, long tables, and tables with a column per cell type."""

import re
from pathlib import Path

import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.genes import is_gene_id
from mixtruth.io.limits import check_size
from mixtruth.io.sources import open_text
from mixtruth.io.tables.reader import read_table
from mixtruth.references.reference import ReferenceSource

_GENE_HEADER = re.compile(r"gene|symbol|marker|hugo|hgnc", re.IGNORECASE)
_TYPE_HEADER = re.compile(r"type|population|cluster|^(gene)?.?set|signature|^cell$", re.IGNORECASE)


def read_markers(source: ReferenceSource) -> pd.DataFrame:
    """Return one row per marker, with the columns `cell_type` and `gene`."""
    source_name = str(source) if isinstance(source, Path) else "The marker table"
    if isinstance(source, Path) and ".gmt" in map(str.lower, source.suffixes):
        pairs = _read_gmt(source)
    else:
        pairs = _parse_table(read_table(source), source_name)
    markers = pd.DataFrame(pairs, columns=["cell_type", "gene"], dtype=object).map(str.strip)
    markers = markers[markers["gene"] != ""].drop_duplicates(ignore_index=True)
    if markers.empty or (markers["cell_type"] == "").any():
        problem = "no markers" if markers.empty else "a marker without a cell type"
        raise InputError(
            f"{source_name} has {problem}. Provide a GMT file, or a table with the columns "
            "cell_type and gene.",
            code="incomplete_markers",
        )
    return markers


def _read_gmt(path: Path) -> list[tuple[str, str]]:
    """Each line has a set name, a description and the genes, separated by tabs."""
    with open_text(path) as text:
        rows, size = [], 0
        while line := text.read_line():
            check_size(text.name, "bytes in a small table", size := size + len(line))
            rows.append(line.split("\t"))
    return [(row[0], gene) for row in rows for gene in row[2:]]


def _parse_table(table: pd.DataFrame, source_name: str) -> list[tuple[str, str]]:
    headers = [str(column) for column in table.columns]
    type_headers = [header for header in headers if _TYPE_HEADER.search(header)]
    gene_headers = [x for x in headers if _GENE_HEADER.search(x) and x not in type_headers]
    if type_headers and gene_headers:
        return list(zip(table[type_headers[0]], table[gene_headers[0]], strict=True))
    columns = {header: table[header][table[header] != ""] for header in headers}
    if not all(map(_is_gene_column, columns.values())):
        raise InputError(
            f"{source_name} is not a list of markers. Provide a table with the columns cell_type "
            "and gene, a table with one column of genes per cell type, or a GMT file.",
            code="invalid_marker_layout",
        )
    return [(header, gene) for header, column in columns.items() for gene in column]


def _is_gene_column(column: pd.Series) -> bool:
    """Reject cell-type labels, which repeat, and expression values, which are not gene ids."""
    if column.empty:
        return True
    return column.nunique() >= 0.8 * len(column) and bool(is_gene_id(column).mean() >= 0.5)
