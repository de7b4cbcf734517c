"""Reading the per-sample output of quantifiers, and directories of such files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import Unit
from mixtruth.core.genes import get_gene_annotation, resolve_species
from mixtruth.core.notes import Note
from mixtruth.core.progress import track_progress
from mixtruth.core.species import Species
from mixtruth.io.expression.nanostring import drop_control_probes, read_rcc
from mixtruth.io.expression.raw import LabelColumn, RawMatrix
from mixtruth.io.expression.text_matrix import STAR_COLUMNS, read_text_matrix
from mixtruth.io.limits import check_size
from mixtruth.io.sources import get_stem
from mixtruth.io.tables.layout import is_id_heading

# By quantifier: a column that identifies its output, the value column, and that column's unit.
_QUANTIFIERS: dict[str, tuple[str, str, Unit]] = {
    "Salmon": ("NumReads", "TPM", "tpm"),
    "kallisto": ("est_counts", "tpm", "tpm"),
    "RSEM": ("expected_count", "TPM", "tpm"),
    "StringTie": ("Coverage", "TPM", "tpm"),
    "Cufflinks": ("FPKM_conf_lo", "FPKM", "fpkm"),
    "GDC": ("stranded_first", "tpm_unstranded", "tpm"),
    "STAR": (STAR_COLUMNS[2], STAR_COLUMNS[1], "counts"),
}
# In order of priority: the first pattern that matches any file selects the sample files.
_SAMPLE_FILE_PATTERNS = [
    r"\.rcc",
    r"quant\.sf",
    r"abundance\.tsv",
    r"genes\.results",
    r"genes\.fpkm_tracking",
    r"ReadsPerGene\.out\.tab",
    r"gene.?abund\w*\.(tab|tsv|txt|out)",
    r"(star_gene_)?counts?\.(tsv|txt)",
    r"\.(tsv|txt|csv|tab|counts?|htseq)",
]
_ASSEMBLED_ID = r"M?STRG\.|CUFF\.|XLOC_"
_METADATA_FILE = re.compile(
    r"(readme|manifest|md5\w*|annotations|metadata|samples|sample.?sheet)\b"
)
_QUANTIFIER_SUFFIX = re.compile(
    r"[._-]?(quant(\.genes)?|(gene.?)?abund(ances?)?|(genes|isoforms)\.(results|fpkm_tracking)"
    r"|ReadsPerGene\.out|counts?)$"
)


def read_sample_file(path: Path) -> RawMatrix:
    """Return the value column of a quantifier's output, or else every column of the table."""
    if ".rcc" in map(str.lower, path.suffixes):
        return read_rcc(path)
    raw = read_text_matrix(path)
    for quantifier, (signature_column, value_column, unit) in _QUANTIFIERS.items():
        if signature_column in raw.columns and value_column in raw.columns:
            index = raw.columns.tolist().index(value_column)
            unit_name = unit if unit == "counts" else unit.upper()
            message = f"Read the {unit_name} of {quantifier}'s output."
            return RawMatrix(
                raw.source_name,
                raw.values[:, index : index + 1],
                [_select_id_column(raw)],
                pd.Index([_derive_sample_name(path)], dtype=object),
                unit,
                (Note("quantifier_output", "info", message),),
            )
    return raw


def read_directory(directory: Path, species: Species | None) -> RawMatrix:
    """Read one file per sample from `directory` and up to two levels of subdirectories."""
    paths = _find_sample_files(directory)
    first = drop_control_probes(read_sample_file(paths[0]))
    heading, ids = first.labels[0]
    names = ids.to_numpy()
    if first.unit == "tpm":
        # Summing transcripts per file limits the memory that a large study requires.
        names = get_gene_annotation(resolve_species(ids, species)).standardise_names(ids)
    gene_indices, genes = pd.factorize(names)
    check_size(str(directory), "values", len(genes) * len(paths))
    columns, headings = [], []
    for path in track_progress(paths, "Reading samples"):
        raw = first if path == paths[0] else drop_control_probes(read_sample_file(path))
        if len(raw.columns) != 1:
            raise InputError(
                f"{path} has {len(raw.columns)} value columns, but a directory must contain one "
                "file per sample. Pass that file itself, or move it out of the directory.",
                code="multiple_samples_in_file",
            )
        columns.append(np.bincount(gene_indices, _align_values(raw, first), len(genes)))
        headings.append(raw.columns[0])
    message = f"Read {len(paths):,} files from {directory}"
    message += f", summing {len(ids):,} rows to {len(genes):,}." if len(genes) < len(ids) else "."
    note = Note("directory_read", "info", message)
    return replace(
        first,
        source_name=str(directory),
        values=np.stack(columns).T,
        labels=[(heading, pd.Index(genes, dtype=object))],
        columns=pd.Index(_select_sample_names(directory, paths, headings), dtype=object),
        notes=(note, *_describe_skipped_entries(directory, paths), *first.notes),
    )


def _select_id_column(raw: RawMatrix) -> LabelColumn:
    """Return the first column of ids, or that of gene names if the ids are an assembler's own."""
    id_column = next((label for label in raw.labels if is_id_heading(label[0])), raw.labels[0])
    if id_column[1][:200].str.match(_ASSEMBLED_ID).mean() > 0.5:
        names = (label for label in raw.labels if label[0] in ("Gene Name", "gene_short_name"))
        return next(names, id_column)
    return id_column


def _select_sample_names(directory: Path, paths: list[Path], headings: list[str]) -> list[str]:
    """Return the first naming scheme that is unique: headings, file names or subdirectories."""
    # A heading such as "count" is not unique, nor is the parent directory of A/salmon/quant.sf.
    schemes = [
        [_derive_sample_name(path) for path in paths],
        [path.relative_to(directory).parts[0] for path in paths],
    ]
    # An accession in GEO's file names identifies a sample better than a heading such as lib1.bam.
    has_accessions = all(re.match(r"GSM\d+", name) for name in schemes[0])
    if not has_accessions and headings != list(map(get_stem, paths)):
        schemes.insert(0, headings)
    return next((names for names in schemes if len(set(names)) == len(names)), headings)


def _describe_skipped_entries(directory: Path, paths: list[Path]) -> tuple[Note, ...]:
    """Report entries that may be samples whose run failed or whose file has another name."""
    used_entries = {directory / path.relative_to(directory).parts[0] for path in paths}
    suffixes = {entry.suffix.lower() for entry in used_entries if entry.is_file()}
    has_subdirectories = any(entry.is_dir() for entry in used_entries)
    skipped_names = [
        entry.name
        for entry in sorted(directory.glob("[!.]*"))
        if entry not in used_entries
        and (has_subdirectories if entry.is_dir() else entry.suffix.lower() in suffixes)
    ]
    message = f"Read no sample from {format_examples(skipped_names, 20)}."
    return (Note("directory_entries_skipped", "info", message),) if skipped_names else ()


def _align_values(raw: RawMatrix, first: RawMatrix) -> np.ndarray:
    """Return the values of `raw` in the row order of `first`."""
    ids, expected_ids, values = raw.row_ids, first.row_ids, raw.values[:, :][:, 0]
    if ids.equals(expected_ids):
        return values
    indices, unique_ids = pd.factorize(ids)
    if len(unique_ids) == expected_ids.nunique() and expected_ids.isin(unique_ids).all():
        # An id can repeat, as a gene with several loci does. Its sum goes to its first row.
        sums = np.bincount(indices, values)[unique_ids.get_indexer(expected_ids)]
        return np.where(expected_ids.duplicated(), 0, sums)
    raise InputError(
        f"{raw.source_name} and {first.source_name} list different ids "
        f"({format_examples(expected_ids.symmetric_difference(ids))}). One is truncated, or they "
        "were quantified against different annotations.",
        code="gene_id_mismatch",
    )


def _find_sample_files(directory: Path) -> list[Path]:
    candidates = [
        path
        for pattern in ("*", "*/*", "*/*/*")
        for path in directory.glob(pattern)
        if not any(part.startswith(".") for part in path.relative_to(directory).parts)
        and not _METADATA_FILE.match(path.name.lower())
    ]
    for pattern in _SAMPLE_FILE_PATTERNS:
        suffix = re.compile(rf"{pattern}(\.gz)?$", re.IGNORECASE)
        if paths := [path for path in candidates if suffix.search(path.name) and path.is_file()]:
            return sorted(paths)
    raise InputError(
        f"{directory} contains no quant.sf, abundance.tsv, RCC or count files. Pass a directory "
        "with one such file per sample, or one table of all samples.",
        code="no_sample_files",
    )


def _derive_sample_name(path: Path) -> str:
    return _QUANTIFIER_SUFFIX.sub("", get_stem(path)) or path.resolve().parent.name
