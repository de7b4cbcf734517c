"""Converting a spreadsheet to delimited text, so that both formats share one parser."""

import csv
import io
import re
import zipfile
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError
from mixtruth.core.notes import Note
from mixtruth.io.limits import check_size
from mixtruth.io.sources import TextStream, translate_read_errors
from mixtruth.io.writers import ESTIMATES_SHEET


def read_sheet_text(path: Path) -> tuple[TextStream, tuple[Note, ...]]:
    """Return the largest visible sheet as text, and a note if several sheets have content."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with translate_read_errors(path), path.open("rb") as file:
        if zipfile.is_zipfile(file):
            _check_uncompressed_size(path)
        file.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            sheets = [
                workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                for metadata in workbook.sheets_metadata
                if metadata.visible == SheetVisibleEnum.Visible
            ]
            selected = max(
                sheets,
                key=lambda sheet: (sheet.name == ESTIMATES_SHEET, sheet.height * sheet.width),
            )
        except (CalamineError, ValueError) as error:
            raise InputError(
                f"Cannot read {path} as a workbook ({error}). Save it again as xlsx.",
                code="invalid_workbook",
            ) from error
    text = io.StringIO()
    rows = (map(_restore_integer, row) for row in selected.to_python(skip_empty_area=False))
    csv.writer(text, "excel-tab", lineterminator="\n").writerows(rows)
    text.seek(0)
    message = f"Read the sheet {selected.name!r} of {path.name}, which has several."
    has_several_sheets = sum(sheet.height > 0 for sheet in sheets) > 1
    notes = (Note("sheet_selected", "info", message),) if has_several_sheets else ()
    return TextStream(str(path), text), notes


def _restore_integer(value: Any) -> Any:
    """A sheet stores the id 925 as 925.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_uncompressed_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_size(str(path), "bytes in a workbook", sum(member.file_size for member in members))
        for member in members:
            if not member.filename.startswith("xl/worksheets/"):
                continue
            # The entire bounding range is loaded, even if one distant cell defines it.
            with archive.open(member) as sheet:
                last_cell = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if last_cell:
                letters = reversed(last_cell[1])
                column_count = sum((letter - 64) * 26**i for i, letter in enumerate(letters))
                check_size(str(path), "cells in a sheet", column_count * int(last_cell[2]))
