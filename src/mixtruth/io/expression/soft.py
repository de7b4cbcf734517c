"""Reading the sample tables of a GEO SOFT file as one matrix of probes and samples."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.notes import Note
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.limits import check_size
from mixtruth.io.sources import TextStream, open_text
from mixtruth.io.tables.delimited import GEO_SUPPLEMENTARY_FILES_HINT
from mixtruth.io.tables.numbers import parse_numbers
from mixtruth.io.tables.reader import read_table

_SOFT_START = re.compile(r"\^(DATABASE|SERIES|PLATFORM|SAMPLE)\b", re.IGNORECASE)
_TABLE_BEGIN = re.compile(r"!(sample|platform)_table_begin", re.IGNORECASE)
_TABLE_END = re.compile(r"!\w+_table_end", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"!sample_(platform_id|channel_count|data_row_count)\s*=\s*(\S+)", re.I)


@dataclass(eq=False)
class _Sample:
    accession: str
    attributes: dict[str, str] = field(default_factory=dict)
    values: pd.Series | None = None


def read_soft_matrix(
    path: Path, samples: Collection[str] | None = None, probe_ids: pd.Index | None = None
) -> RawMatrix | None:
    """Return the VALUE columns of a family or sample file, or None if `path` is neither.

    `samples` restricts the result to those accessions. The samples must be of one platform, unless
    `probe_ids` matches only one. That platform's table, if the file has it, is `platform_table`.
    """
    with open_text(path) as text:
        if not _SOFT_START.match(first_line := text.read_line()):
            return None
        records, platform_tables = _read_records(text, first_line, samples)
    if records is None:
        return None
    measured = [record for record in records if record.values is not None]
    if not measured:
        raise InputError(
            f"{path} has no sample table. {GEO_SUPPLEMENTARY_FILES_HINT}", code="geo_without_values"
        )
    platform, selected = _select_platform(path, measured, probe_ids)
    _check_samples(path, selected)
    matrix = pd.concat({record.accession: record.values for record in selected}, axis=1, sort=False)
    message = f"Read the VALUE column of {len(selected):,} sample tables of {platform}."
    notes = [Note("soft_tables_read", "info", message)]
    if skipped := [record.accession for record in records if record.accession not in matrix]:
        message = (
            f"Skipped {len(skipped):,} samples without a table of {platform}: "
            f"{format_examples(skipped)}."
        )
        notes.append(Note("soft_samples_skipped", "warning", message))
    table = platform_tables.get(platform)
    return RawMatrix(
        str(path),
        matrix.to_numpy(),
        [("ID_REF", matrix.index)],
        matrix.columns.astype(object),
        notes=tuple(notes),
        platform_table=read_table(_parse_table(table)) if table and table.count("\n") > 1 else None,
    )


def _read_records(
    text: TextStream, first_line: str, samples: Collection[str] | None
) -> tuple[list[_Sample] | None, dict[str, str]]:
    """Return the selected samples (None for a DataSet) and the text of each platform table."""
    records: list[_Sample] = []
    platform_tables: dict[str, str] = {}
    line, accession, record, probes = first_line, "", None, pd.Index([], dtype=object)
    while line:
        if line.startswith("^"):
            kind, _, accession = (part.strip() for part in line[1:].partition("="))
            if kind.upper() in ("DATASET", "ANNOTATION"):
                return None, {}
            is_selected = kind.upper() == "SAMPLE" and (samples is None or accession in samples)
            record = _Sample(accession) if is_selected else None
            records += [record] if record else []
        elif record and (attribute := _ATTRIBUTE.match(line)):
            record.attributes[attribute[1].lower()] = attribute[2]
        elif table_start := _TABLE_BEGIN.match(line):
            table = "".join(_iterate_table_lines(text, accession))
            if table_start[1].lower() == "platform":
                platform_tables[accession] = table
            elif record and table.count("\n") > 1:
                values = _parse_values(f"{text.name}, {accession}", table)
                # Samples share one index, because the ids are much larger than the values.
                probes = probes if probes.equals(values.index) else values.index
                record.values = values.set_axis(probes)
                check_size(text.name, "values", len(records) * len(probes))
        line = text.read_line()
    return records, platform_tables


def _iterate_table_lines(text: TextStream, accession: str) -> Iterator[str]:
    size = 0
    while (line := text.read_line()) and not line.startswith("^"):
        if _TABLE_END.match(line):
            return
        check_size(text.name, "bytes in a small table", size := size + len(line))
        yield line
    raise InputError(
        f"{text.name} is truncated: the table of {accession} has no end marker. Download it again.",
        code="corrupt_file",
    )


def _parse_table(table: str) -> pd.DataFrame:
    """GEO does not quote cells, and it omits trailing empty ones."""
    column_indices = range(table.count("\t", 0, table.index("\n")) + 1)
    return pd.read_csv(
        io.StringIO(table), sep="\t", dtype=object, quoting=3, na_filter=False,
        usecols=column_indices,
    )  # fmt: skip


def _parse_values(source_name: str, table: str) -> pd.Series:
    cells = _parse_table(table).rename(columns=str.upper)
    if not {"ID_REF", "VALUE"} <= set(cells) or cells["ID_REF"].duplicated().any():
        raise InputError(
            f"{source_name}: expected the columns ID_REF, with unique ids, and VALUE; found "
            f"{format_examples(cells, 8)}. Use the series matrix or a supplementary file.",
            code="invalid_sample_table",
        )
    probes = pd.Index(cells["ID_REF"].to_numpy(), dtype=object)
    values = parse_numbers(cells["VALUE"].tolist(), lambda row: f"{source_name}, {probes[row]!r}")
    return pd.Series(values, probes)


def _select_platform(
    path: Path, records: list[_Sample], probe_ids: pd.Index | None
) -> tuple[str, list[_Sample]]:
    groups: dict[str, list[_Sample]] = {}
    for record in records:
        groups.setdefault(record.attributes.get("platform_id", "one platform"), []).append(record)
    if len(groups) > 1 and probe_ids is not None:
        # Related arrays share probes, so the overlap is relative to the union.
        overlaps = Counter(
            {name: _compute_overlap(group[0], probe_ids) for name, group in groups.items()}
        )
        (best_name, best_overlap), (_, next_overlap) = overlaps.most_common(2)
        if best_overlap > next_overlap:
            return best_name, groups[best_name]
    if len(groups) > 1:
        counts = ", ".join(f"{len(group):,} of {name}" for name, group in groups.items())
        raise InputError(
            f"{path} has samples of several platforms ({counts}); expected one. Select one by "
            "passing its GPL table as --probes, or use its series matrix file.",
            code="multiple_platforms",
        )
    return next(iter(groups.items()))


def _compute_overlap(record: _Sample, probe_ids: pd.Index) -> float:
    assert record.values is not None
    shared_count = int(record.values.index.isin(probe_ids).sum())
    return shared_count / (len(record.values) + len(probe_ids) - shared_count)


def _check_samples(path: Path, records: list[_Sample]) -> None:
    for record in records:
        assert record.values is not None
        expected_count = record.attributes.get("data_row_count", "")
        if expected_count.isdigit() and len(record.values) < int(expected_count):
            raise InputError(
                f"{path}: the table of {record.accession} has {len(record.values):,} rows; "
                f"expected {int(expected_count):,}. Download the full file, not the quick view.",
                code="corrupt_file",
            )
        if record.attributes.get("channel_count") == "2" and np.nanmin(record.values) < 0:
            raise InputError(
                f"{path}: {record.accession} is a two-channel array, whose VALUE is a log ratio; "
                "expected intensities. Use one channel from the supplementary files.",
                code="two_channel_ratios",
            )
