"""Running a program as a method, through the file formats of the DREAM Challenge."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.core.errors import InputError
from mixtruth.execution.process import MethodFailedError, run_program
from mixtruth.io.challenge import write_input
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.writers import write_table
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.inputs import MethodInputs, build_missing_input_error

# Names that R's read.csv and pandas.read_csv both preserve, as a header and as a value.
_CSV_SAFE_NAME = re.compile(
    r"(?!(?i:na|nan|null|none|inf|infinity|true|false|t|f|gene|if|else|for|in|while|repeat|"
    r"function|next|break)\Z)[A-Za-z][A-Za-z0-9_.]*"
)


def list_argument_files(method: OwnMethod) -> dict[str, Path]:
    """Map each argument that names a file, such as the script, to its absolute path."""
    paths = {argument: Path(method.folder, argument).absolute() for argument in method.arguments}
    return {argument: path for argument, path in paths.items() if path.is_file()}


def run_command(
    method: OwnMethod,
    inputs: MethodInputs,
    dataset_name: str,
    seed: int,
    temporary_directory: Path,
    tree: CellTypeTree,
) -> tuple[pd.DataFrame, str]:
    """Return the program's predictions and its log."""
    directories = {name: temporary_directory / name for name in ("input", "output")}
    for directory in directories.values():
        directory.mkdir()
    expression, aliases = inputs.expression, _build_sample_aliases(inputs.expression.samples)
    cancer_type = method.options.get("cancer_type", inputs.cancer_type)
    write_input(
        directories["input"],
        dataset_name,
        replace(expression, samples=aliases),
        counts=inputs.counts and replace(inputs.counts, samples=aliases),
        ensembl_ids=inputs.get_ensembl_ids(),
        cancer_type=cancer_type,
    )
    # Inside input/, a container needs no further mount for it.
    profile_directory = directories["input"] / "training_profiles"
    if profiles := inputs.join_training_profiles():
        profile_directory.mkdir()
        values = profiles.expression.rename_axis("Gene").reset_index()
        write_table(values, profile_directory / "expression.csv")
        write_table(profiles.samples.reset_index(), profile_directory / "samples.csv")
    elif method.has_placeholder("training_profiles") and "training_profiles" not in method.options:
        raise build_missing_input_error("training_profiles")

    arguments, working_directory = method.arguments, method.folder
    if not any(map(method.has_placeholder, directories)):
        # As in the Challenge, input/ and output/ are in the working directory.
        files = list_argument_files(method)
        arguments = [str(files.get(argument, argument)) for argument in arguments]
        working_directory = temporary_directory
    placeholders = {
        "seed": seed,
        "cancer_type": cancer_type or "NA",
        "training_profiles": profile_directory,
        **method.options,
        **directories,
    }
    arguments = [
        re.sub(r"\{([^{}]+)\}", lambda match: str(placeholders.get(match[1], match[0])), argument)
        for argument in arguments
    ]
    log = run_program(arguments, working_directory, method.timeout_seconds)
    table = _read_output(directories["output"] / "predictions.csv", log, tree)
    return table.rename(index=dict(zip(aliases, expression.samples, strict=True))), log


def _read_output(path: Path, log: str, tree: CellTypeTree) -> pd.DataFrame:
    if not path.is_file():
        message = f"Wrote no {path.name} in its output directory."
        raise MethodFailedError(message, log, code="no_method_output")
    try:
        tables = read_predictions(path, tree=tree)
    except InputError as error:
        message = str(error).replace(str(path), path.name)
        raise MethodFailedError(message, log, code="unreadable_method_output") from error
    if len(tables) != 1:
        message = f"Its {path.name} has {len(tables)} pairs of method and dataset; expected 1."
        raise MethodFailedError(message, log, code="ambiguous_predictions")
    [table] = tables.values()
    return table


def _build_sample_aliases(samples: pd.Index) -> pd.Index:
    """Replace the names that a CSV parser is likely to change, such as 001 and NA."""
    prefix = "sample_"
    while samples.str.startswith(prefix).any():
        prefix += "_"
    return pd.Index(
        name if _CSV_SAFE_NAME.fullmatch(name) else f"{prefix}{number}"
        for number, name in enumerate(samples, 1)
    )
