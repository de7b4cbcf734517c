"""A stored dataset in place of an expression file."""

import os
from typing import TYPE_CHECKING, Any

from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.core.input_options import InputOptions

if TYPE_CHECKING:
    from mixtruth.workflows.stored_results import StoredDataset

_FILE_OPTIONS = ("platform", "unit", "scale", "probes", "layer", "as_is")


def find_source_dataset(source: Any, workspace_path: PathLike | None) -> StoredDataset | None:
    """Return the dataset that `source` names, or None. An existing path takes precedence."""
    if not isinstance(source, str | os.PathLike) or os.path.exists(source):  # noqa: PTH110
        return None
    from mixtruth.warehouse.database import Warehouse
    from mixtruth.warehouse.datasets import list_dataset_names
    from mixtruth.workflows.stored_results import get_dataset

    warehouse, name = Warehouse(workspace_path), os.fspath(source)
    with warehouse.read() as connection:
        is_stored = name in list_dataset_names(connection)
    return get_dataset(warehouse, name) if is_stored else None


def resolve_expression_source(
    source: Any, options: InputOptions, workspace_path: PathLike | None
) -> Any:
    """Return the expression of the dataset that `source` names, or else `source`."""
    if (dataset := find_source_dataset(source, workspace_path)) is None:
        return source
    for name in _FILE_OPTIONS:
        if getattr(options, name) is not None and getattr(options, name) is not False:
            raise InputError(
                f"--{name.replace('_', '-')} applies to an expression file, but {dataset.name!r} "
                "is a stored dataset. Remove the option, or add the dataset again with it.",
                code="option_not_applicable",
            )
    return dataset.expression
