"""Running an external method of any form, and detecting whether it has changed."""

import hashlib
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import NotApplicableError, format_examples
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.execution.process import MethodFailedError
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.tables.samples import align_sample_names
from mixtruth.methods.external.commands import list_argument_files, run_command
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.functions import call_function, read_function_source
from mixtruth.methods.external.inputs import MethodInputs
from mixtruth.methods.external.output_validation import validate_output

OWN_REFERENCE = "own"


def compute_fingerprint(method: OwnMethod) -> str | None:
    """Return the checksum under which results may be reused, or None if they may not.

    Code can read any file, so reuse requires its author to declare a `version`.
    """
    if method.version is None and method.predictions is None:
        return None
    return _compute_checksum(method)


def compute_environment_digest(method: OwnMethod) -> tuple[str, bool] | None:
    """Return a value that is equal on machines with the same directory, code and program."""
    try:
        has_program = method.command is None or bool(shutil.which(method.arguments[0]))
        return (_compute_checksum(method), has_program) if Path(method.folder).is_dir() else None
    except OSError:
        return None


def _compute_checksum(method: OwnMethod) -> str:
    hasher = hashlib.sha256(repr((method.description, method.version, method.kind)).encode())
    if method.function is not None:
        hasher.update(read_function_source(method))
    else:
        for path in [method.file] if method.file else list_argument_files(method).values():
            with path.open("rb") as file:
                hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()


def run_own_method(
    method: OwnMethod,
    expression: Expression,
    dataset_name: str,
    seed: int,
    measured: Collection[str] = (),
    tree: CellTypeTree = DEFAULT_TREE,
    *,
    cancer_types: Mapping[str, str] | None = None,
    training_studies: Sequence[Profiles] = (),
) -> tuple[Estimate, str]:
    """Return the estimate and the log.

    `measured` lists the valid cell types outside `tree`. `cancer_types` is by dataset name.
    """
    declared_kind, log = None, ""
    if method.predictions is None:
        cancer_type = (cancer_types or {}).get(dataset_name)
        inputs = MethodInputs.from_expression(expression, cancer_type, training_studies)
        input_notes = inputs.expression.notes
        with tempfile.TemporaryDirectory(prefix="mixtruth-", ignore_cleanup_errors=True) as name:
            if method.function is None:
                output, log = run_command(method, inputs, dataset_name, seed, Path(name), tree)
            else:
                output, declared_kind, log = call_function(method, inputs, seed, Path(name))
    else:
        predictions = _read_dataset_predictions(method, dataset_name, expression.samples, tree)
        output, input_notes = align_sample_names(predictions, expression.samples)
    try:
        values, kind, output_notes = validate_output(
            output, expression.samples, method.kind or declared_kind, measured, tree
        )
    except MethodFailedError as error:
        raise MethodFailedError(str(error), log, code=error.code) from None
    source_note = Note("external_method", "info", f"From {method.description}.")
    estimate = Estimate(
        values=values,
        measure="score" if kind == "score" else "cell fraction",
        method=method.name,
        reference=OWN_REFERENCE,
        details=pd.DataFrame(index=values.index),
        coverage=pd.DataFrame(columns=["wanted", "found"]),
        options=method.options,
        notes=(*input_notes, source_note, *output_notes),
        tree=tree,
    )
    return estimate, log


def _read_dataset_predictions(
    method: OwnMethod, dataset_name: str, samples: pd.Index, tree: CellTypeTree
) -> pd.DataFrame:
    all_tables = read_predictions(method.file, tree=tree)
    method_names = dict.fromkeys(method_name for method_name, _ in all_tables)
    if len(method_names) > 1 and method.name not in method_names:
        raise MethodFailedError(
            f"The file has the methods {format_examples(method_names, 10)}, but not "
            f"{method.name!r}. Use one of them as the name.",
            code="ambiguous_predictions",
        )
    tables = {
        dataset: table
        for (method_name, dataset), table in all_tables.items()
        if len(method_names) == 1 or method_name == method.name
    }
    if dataset_name in tables:
        return tables[dataset_name]
    table = next(iter(tables.values()))
    if list(tables) == [""] and samples.isin(align_sample_names(table, samples)[0].index).any():
        return table
    contents = (
        f"samples {format_examples(table.index)}"
        if "" in tables
        else f"datasets {format_examples(tables, 10)}"
    )
    raise NotApplicableError(
        f"The file has no predictions for {dataset_name!r}, only for the {contents}.",
        code="no_predictions_for_dataset",
    )
