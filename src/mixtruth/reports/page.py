"""A report: sections of text, tables and figures, and the one HTML file that holds them."""

import base64
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jinja2
import pandas as pd

from mixtruth.core.digests import get_code_version
from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike, write_file_atomically
from mixtruth.core.notes import Note
from mixtruth.reports.figures.canvas import Figure, Plot

# In characters.
_PRINTED_WIDTH, _CELL_PADDING = 100, 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    style: str = "plain"
    """`plain`, `warning` or `numbered`."""


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame
    """Shown without its index. Floats get three decimals, and missing values a dash."""
    caption: str = ""
    numbers: Sequence[str] = ()
    """Columns of text to align as numbers are."""

    @property
    def is_right_aligned(self) -> list[bool]:
        return [
            name in self.numbers or dtype.kind in "iuf" for name, dtype in self.rows.dtypes.items()
        ]

    @cached_property
    def cells(self) -> list[list[str]]:
        return [list(map(format_cell, row)) for row in self.rows.itertuples(index=False, name=None)]

    @property
    def printed_parts(self) -> list[list[int]]:
        """Column indices in groups that fit a printed page. Each starts with the first column."""
        widths = []
        for index, name in enumerate(self.rows.columns):
            texts = [str(name), *(row[index] for row in self.cells)]
            # Only a cell that is aligned as a number cannot wrap at spaces.
            separator = "\n" if self.is_right_aligned[index] else None
            words = [*texts[0].split(), *(x for text in texts[1:] for x in text.split(separator))]
            widths.append(max(map(len, words), default=0) + _CELL_PADDING)
        parts = [[0]]
        for index, width in enumerate(widths[1:], 1):
            if len(parts[-1]) > 1 and sum(widths[i] for i in parts[-1]) + width > _PRINTED_WIDTH:
                parts.append([0])
            parts[-1].append(index)
        return parts


@dataclass(frozen=True)
class Log:
    text: str


@dataclass(frozen=True)
class Section:
    """A titled list of blocks. A nested section is collapsed unless `is_open`."""

    title: str
    blocks: Sequence[Block]
    is_open: bool = False


Block = str | Bullets | Table | Plot | Log | Section


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A self-contained HTML report.

    Attributes
    ----------
    title, summary
        The heading and the paragraph below it.
    sections
        The text, tables and plots.
    notes
        The warnings on the page that the caller should also display.
    figures
        The matplotlib figures, by name.
    html
        The page as text.
    files
        The page and its SVG figures, by file name.
    """

    title: str
    summary: str
    sections: Sequence[Section]
    notes: Sequence[Note] = ()

    @property
    def figures(self) -> dict[str, Figure]:
        """The matplotlib figures, by name."""
        return {plot.name: plot.figure for plot in _iterate_plots(self.sections)}

    @property
    def files(self) -> dict[str, bytes]:
        """The page and its figures, by file name."""
        figures = {plot.file_name: plot.svg for plot in _iterate_plots(self.sections)}
        return {"report.html": self.html.encode(), **figures}

    @cached_property
    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {
            "kind": lambda block: type(block).__name__,
            "base64": lambda content: base64.b64encode(content).decode(),
        }
        # A collapsed figure has no number, so that the visible numbers are consecutive.
        plots = [x for section in self.sections for x in section.blocks if isinstance(x, Plot)]
        numbers = {plot: number for number, plot in enumerate(plots, 1)}
        return environment.get_template("report.html").render(
            report=self, numbers=numbers, version=get_code_version()
        )

    def save(self, path: PathLike) -> Path:
        """Write the page as one HTML file that needs no network.

        Parameters
        ----------
        path
            The output file, whose name must end in `.html` or `.htm`.

        Returns
        -------
        Path
            `path`.
        """
        target = validate_html_path(path)
        with write_file_atomically(target) as temporary_path:
            temporary_path.write_text(self.html, encoding="utf-8")
        return target

    def save_figures(self, folder: PathLike) -> None:
        """Write each figure as a PDF.

        Parameters
        ----------
        folder
            The output directory, which is created if necessary.
        """
        for plot in _iterate_plots(self.sections):
            with write_file_atomically(
                Path(folder, plot.file_name).with_suffix(".pdf")
            ) as temporary_path:
                plot.figure.savefig(temporary_path)

    def __repr__(self) -> str:
        return f"<Report {self.title!r} with figures {', '.join(self.figures)}>"

    def _repr_html_(self) -> str:
        # An iframe isolates the notebook from the page's style sheet.
        size = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox style="{size}" srcdoc="{html.escape(self.html)}"></iframe>'


def validate_html_path(path: PathLike) -> Path:
    """Return `path` if it has an HTML suffix, so that a typo cannot overwrite a table."""
    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is an HTML file, so its name must end in .html: {target}.",
            code="invalid_report_path",
        )
    return target


def _iterate_plots(blocks: Sequence[Block]) -> Iterator[Plot]:
    for block in blocks:
        if isinstance(block, Plot):
            yield block
        elif isinstance(block, Section):
            yield from _iterate_plots(block.blocks)


def format_cell(value: object) -> str:
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3f}"
    return str(value)
