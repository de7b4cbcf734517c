"""External methods: parse their forms of `--method`, and bind their inputs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mixtruth.admixtures.user_tables import to_list
from mixtruth.core.digests import compute_digest
from mixtruth.core.errors import InputError
from mixtruth.core.purified import Profiles
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.methods.external.commands import list_argument_files
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.functions import is_importable, list_installed_functions
from mixtruth.methods.external.runner import compute_fingerprint, run_own_method
from mixtruth.warehouse.cancer_types import load_cancer_types
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.lookups import list_truth_cell_types
from mixtruth.warehouse.matrices import compute_matrix_digest
from mixtruth.warehouse.profile_sets import BUILTIN, load_profiles
from mixtruth.workflows.provenance import list_stored_studies


def parse_external_methods(spec: str | Callable[..., Any], base_directory: Path) -> list[OwnMethod]:
    """Return the methods in `spec`: none if it matches no form, several for a predictions file."""
    if not isinstance(spec, str):
        return [OwnMethod(getattr(spec, "__name__", type(spec).__name__), spec)]
    prefix, _, value = spec.partition(":")
    module, _, function = spec.rpartition(":")
    if prefix == "command":
        unnamed = OwnMethod(prefix, command=value, folder=base_directory)
        program = unnamed.arguments[0]
        script = next((name for name in list_argument_files(unnamed) if name != program), program)
        return [OwnMethod(Path(script).name, command=value, folder=base_directory)]
    if prefix == "predictions":
        path = OwnMethod(prefix, predictions=value, folder=base_directory).file
        names = dict.fromkeys(method for method, _ in read_predictions(path))
        return [OwnMethod(name, predictions=value, folder=base_directory) for name in names]
    if module.endswith(".py") or is_importable(module, base_directory):
        return [OwnMethod(f"{Path(module).name}:{function}", spec, folder=base_directory)]
    if entry_point := list_installed_functions().get(spec):
        return [OwnMethod(spec, entry_point, folder=base_directory)]
    if Path(spec).suffix and (base_directory / spec).is_file():
        raise InputError(
            f"{spec} is a file. Specify its form: {spec}:FUNCTION for Python, "
            f"'command:PROGRAM {spec}' for a script, or predictions:{spec}.",
            code="ambiguous_method_file",
        )
    return []


def bind_external_method(warehouse: Warehouse, method: OwnMethod) -> dict[str, Any]:
    """Return the `estimator`, `fingerprint` and `sources` of the entrant of `method`."""
    with warehouse.read() as connection:
        measured_types = list_truth_cell_types(connection)
        cancer_types = load_cancer_types(connection)
    estimator = partial(run_own_method, method, measured=measured_types, cancer_types=cancer_types)
    set_names = to_list(method.profiles)
    studies = [load_profiles(warehouse, name) for name in set_names]
    sources = [*set_names, *list_stored_studies(warehouse, set_names)]
    sources += [x for study in studies if study.name == BUILTIN for x in study.samples["source"]]
    fields = bind_training_studies(estimator, compute_fingerprint(method), studies)
    return fields | {"sources": tuple(dict.fromkeys(sources))}


def bind_training_studies(
    estimator: Callable[..., Any], fingerprint: str | None, studies: Sequence[Profiles]
) -> dict[str, Any]:
    """Return the `estimator` and `fingerprint` of an external method that trains on `studies`."""
    if studies and fingerprint:
        fingerprint = compute_digest(fingerprint, compute_studies_digest(studies))
    return {"estimator": partial(estimator, training_studies=studies), "fingerprint": fingerprint}


def compute_studies_digest(studies: Sequence[Profiles]) -> str:
    return compute_digest(
        *((study.name, compute_matrix_digest(study.expression)) for study in studies),
        *(study.samples for study in studies),
    )
