"""Formatting tables for a terminal."""

import shutil

import pandas as pd

# Control characters in stored text must not reach the terminal.
_CONTROL_ESCAPES = {
    code: f"\\x{code:02x}" for code in (*range(32), 127) if chr(code) not in "\t\n\r"
}


def format_table(table: pd.DataFrame) -> str:
    if table.empty:
        return "  ".join(map(str, table.columns)) + "\n(no rows)"
    cells = table.astype(object).map(_format_cell).where(table.notna(), "")
    width = shutil.get_terminal_size().columns
    is_long_text = cells.map(lambda text: "\n" in text or len(text) > 0.7 * width)
    if is_long_text.any(axis=None):
        return _format_records(cells)
    # The first column is repeated when a wide table wraps.
    labelled = cells.iloc[:, 1:].set_axis(cells.iloc[:, 0].to_numpy())
    if len(cells.head(50).to_string(index=False).partition("\n")[0]) <= width or labelled.empty:
        return cells.to_string(index=False)
    return labelled.rename_axis(columns=table.columns[0]).to_string(line_width=width)


def _format_records(cells: pd.DataFrame) -> str:
    """Format one paragraph per row, for values such as logs that are too wide for a column."""
    indent = max(len(str(name)) for name in cells.columns) + 2
    return "\n\n".join(
        "\n".join(
            f"{name!s:{indent}}" + ("\n" + " " * indent).join(text.rstrip().splitlines())
            for name, text in zip(cells.columns, row, strict=True)
            if text
        )
        for row in cells.itertuples(index=False, name=None)
    )


def _format_cell(cell: object) -> str:
    """Format one value, abbreviating blobs and long arrays."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    if isinstance(cell, bytes | bytearray):
        return f"({len(cell):,} bytes)"
    if getattr(cell, "ndim", 0) and len(items := cell.tolist()):  # type: ignore[attr-defined]
        suffix = f", ... ({len(items):,} in all)" if len(items) > 12 else ""
        return f"[{', '.join(map(_format_cell, items[:12]))}{suffix}]"
    return str(cell).translate(_CONTROL_ESCAPES)
