"""Store and return the results of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.core.cell_types import merge_trees
from mixtruth.core.files import PathLike, write_file_atomically
from mixtruth.core.notes import Note
from mixtruth.warehouse.benchmarks import Benchmark
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.notes import build_note_table
from mixtruth.workflows.recording import record_study
from mixtruth.workflows.runs.engine import Run
from mixtruth.workflows.runs.leakage import find_shared_sources


@dataclass(frozen=True, eq=False)
class Study:
    """The result of a `Workspace.study_*` method.

    Attributes
    ----------
    study_id
        Its id in the warehouse.
    name
        `within-sample`, `specificity`, `sensitivity`, `context` or `cross-validation`.
    summary
        The result of the saved query of that name.
    tables
        The full results, by the name of the warehouse table that holds them.
    figures
        SVG images by file name.
    notes
        What was scored or excluded, and warnings such as `leakage`.
    benchmark
        For a cross-validation, the benchmark that pools its folds, with `scores` per fold.
    """

    study_id: int
    name: str
    summary: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    figures: Mapping[str, bytes]
    notes: tuple[Note, ...]
    benchmark: Benchmark | None = None

    def save_figures(self, folder: PathLike) -> None:
        """Write each of `figures` as an SVG file.

        Parameters
        ----------
        folder
            The output directory.
        """
        for file_name, image in self.figures.items():
            with write_file_atomically(Path(folder) / file_name) as temporary_path:
                temporary_path.write_bytes(image)

    def __repr__(self) -> str:
        return f"Study {self.study_id}: {self.name}\n{self.summary.round(4).to_string(index=False)}"

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"{self.summary.round(4).to_html(index=False, na_rep='')}<ul>{notes}</ul>"


def save_study_results(
    warehouse: Warehouse,
    name: str,
    *,
    parameters: Mapping[str, Any],
    runs: Sequence[Run],
    tables: Mapping[str, pd.DataFrame],
    metrics: pd.DataFrame,
    notes: Sequence[Note],
    tags: Mapping[str, Any] | None,
    benchmark: Benchmark | None = None,
) -> Study:
    """Store the results with their figures, and mirror them. `metrics` is entrants x metrics."""
    from mixtruth.reports.figures.studies import render_study_figures

    scored_runs = [run for run in runs if run.estimate and run.entrant.name in metrics.index]
    leaked_runs = [run for run in scored_runs if find_shared_sources(run.entrant, run.dataset)]
    notes = [*notes, *_describe_missing_results(runs)]
    if leaked_runs:
        entrant_names = ", ".join(dict.fromkeys(run.entrant.name for run in leaked_runs))
        message = (
            "Inflated by leakage, because their references were trained on a source of these "
            f"samples: {entrant_names}. For an unbiased test, use profiles that no reference was "
            "trained on."
        )
        notes.append(Note("leakage", "warning", message))
    tables = {
        **tables,
        "study_notes": build_note_table(notes),
        "study_leakage": pd.DataFrame(
            [(run.entrant.name, run.dataset.name) for run in leaked_runs],
            columns=["entrant", "dataset"],
        ),
    }
    tree = merge_trees(run.dataset.tree for run in runs)
    figures = {} if benchmark else render_study_figures(name, tables, tree)
    study_id = record_study(
        warehouse,
        name,
        parameters=parameters,
        metrics=metrics,
        files=figures,
        runs=runs,
        tables=tables,
        tags=tags,
    )
    summary = warehouse.query(name, study_id=study_id)
    return Study(study_id, name, summary, tables, figures, tuple(notes), benchmark)


def _describe_missing_results(runs: Sequence[Run]) -> list[Note]:
    """Return one note per entrant that has skipped or failed runs."""
    unfinished_runs: dict[str, list[Run]] = {}
    for run in runs:
        if run.estimate is None:
            unfinished_runs.setdefault(run.entrant.name, []).append(run)
    notes = []
    for entrant_name, entrant_runs in unfinished_runs.items():
        dataset_names = ", ".join(run.dataset.name for run in entrant_runs)
        message = f"{entrant_name} gave no result on {dataset_names}: {entrant_runs[0].reason}"
        notes.append(Note("no_result", "warning", message))
    return notes
