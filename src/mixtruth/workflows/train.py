"""Train references from purified profiles or single cells, and manage them in the warehouse."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mixtruth.admixtures.user_tables import to_list
from mixtruth.core.digests import compute_digest, get_code_version
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import PathLike
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.io.tables.reader import find_column
from mixtruth.io.writers import get_writer, write_table
from mixtruth.methods.registry import is_shipped_reference
from mixtruth.methods.training import Trained, require_archive_name, train_references, write_archive
from mixtruth.methods.xcell.training.rules import Variant
from mixtruth.profiles.conditions import Where, select_profiles
from mixtruth.profiles.flags import add_flags, select_usable_profiles
from mixtruth.profiles.labels import describe_types
from mixtruth.profiles.pooling import select_samples
from mixtruth.references import archive
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.matrices import compute_matrix_digest
from mixtruth.warehouse.names import validate_name
from mixtruth.warehouse.profile_copies import list_profile_copies
from mixtruth.warehouse.profile_sets import BUILTIN, load_profiles
from mixtruth.warehouse.references import (
    delete_reference,
    load_reference_content,
    require_reference,
    require_same_parameters,
    save_reference,
)
from mixtruth.warehouse.tags import validate_tags
from mixtruth.workflows.profile_sets import ProfileSource
from mixtruth.workflows.provenance import list_stored_studies, parse_study_name
from mixtruth.workflows.training_records import list_training_samples, record_training


def train_reference(
    warehouse: Warehouse,
    name: str,
    source: ProfileSource,
    *,
    profiles: str | Iterable[str],
    methods: str | Iterable[str] | None,
    types: str | Iterable[str] | None,
    own_types: bool,
    background: str | Iterable[str],
    study_column: str | None,
    where: Where | None,
    xcell_variant: Variant,
    seed: int,
    out: PathLike | None,
    label_map: PathLike | None,
    replace: bool,
    check: bool,
    tags: Mapping[str, Any] | None,
) -> Trained:
    """Implement `Workspace.train`. `source.expression` is None if only stored sets are used."""
    _require_reference_name(name)
    tags = validate_tags(tags)
    if out is not None:
        require_archive_name(out)
    if label_map is not None:
        get_writer(label_map)
    set_names, background_names = to_list(profiles), to_list(background)
    options: dict[str, Any] = {
        "methods": to_list(methods) or None,
        "types": types if types is None or isinstance(types, str) else list(types),
        "own_types": own_types,
        "xcell_variant": xcell_variant,
        "seed": seed,
    }
    parameters = options | {"background": background_names, "study_column": study_column}
    if where:
        parameters["where"] = {column: list(map(str, to_list(x))) for column, x in where.items()}
    if not replace:
        _require_free_name(warehouse, name, parameters)
    profile_sets = [load_profiles(warehouse, set_name) for set_name in set_names]
    input_notes: tuple[Note, ...] = ()
    copy_names: list[str] = []
    if source.expression is None:
        _reject_file_options(source)
    else:
        input_options = dataclasses.replace(source.input_options, collects_cell_statistics=True)
        source = dataclasses.replace(source, input_options=input_options)
        new_set = source.read_profiles(parse_study_name(source.origin) or name)
        new_set = add_flags(new_set) if check else new_set
        input_notes = new_set.expression.notes
        copy_names = list_profile_copies(warehouse, (), [new_set.expression])
        profile_sets.append(select_usable_profiles(new_set))
    profile_sets, selection_notes = select_profiles(profile_sets, where)
    set_names = [x.name for x in profile_sets if x.name in set_names]

    # It is written before training, so that it also serves to correct labels that are rejected.
    if label_map is not None and profile_sets:
        write_table(_merge_label_maps(profile_sets), label_map)

    background_sets = [load_profiles(warehouse, set_name) for set_name in background_names]
    studies = _split_into_studies(profile_sets, study_column)
    parameters["input_digest"] = _compute_input_digest([*profile_sets, *background_sets])
    if not replace:
        _require_free_name(warehouse, name, parameters)
    trained = train_references(name, studies, background=background_sets, **options)
    # Datasets list entire profile sets as their sources, regardless of `study_column`.
    source_names = [
        *(profile_set.name for profile_set in profile_sets),
        *list_stored_studies(warehouse, set_names),
        *copy_names,
        *trained.references[0].sources,
    ]
    sources = tuple(dict.fromkeys(source_names))
    references = tuple(dataclasses.replace(part, sources=sources) for part in trained.references)
    trained = Trained(name, references, (*input_notes, *selection_notes, *trained.notes))

    samples = list_training_samples(profile_sets, background_sets)
    with warehouse.write() as transaction:
        save_reference(
            transaction,
            references,
            parameters=parameters,
            notes=trained.notes,
            samples=samples,
            replace=replace,
        )
    if out is not None:
        trained.save(out)
    record_training(warehouse, trained, parameters, samples, tags)
    return trained


def export_reference(warehouse: Warehouse, name: str, out: PathLike) -> None:
    """Implement `Workspace.export_reference`."""
    with warehouse.read() as connection:
        require_reference(connection, name)
        content = load_reference_content(connection, name) or b""
    write_archive(content, out)


def remove_reference(warehouse: Warehouse, name: str) -> None:
    """Implement `Workspace.remove_reference`."""
    warehouse.require_exists()
    with warehouse.write() as transaction:
        delete_reference(transaction, name)


def _merge_label_maps(profile_sets: Sequence[Profiles]) -> pd.DataFrame:
    tables = [
        describe_types(x.samples["cell_type"].dropna(), x.tree)
        if x.label_map is None
        else x.label_map
        for x in reversed(profile_sets)
    ]
    table = pd.concat(tables, ignore_index=True)
    # The input file is the last set. Its rows take precedence, since `labels` applies only to it.
    is_redundant = table["label"].duplicated() & (table.index >= len(tables[0]))
    return table[~is_redundant].fillna({"field": "", "precedence": 0})


def _require_free_name(warehouse: Warehouse, name: str, parameters: dict[str, Any]) -> None:
    """Reject a taken name before training, unless the same command is being repeated."""
    if warehouse.database_path.exists():
        with warehouse.read() as connection:
            require_same_parameters(connection, name, parameters)


def _compute_input_digest(profile_sets: Sequence[Profiles]) -> str:
    parts = [
        part
        for profiles in sorted(profile_sets, key=lambda profiles: profiles.name)
        for part in (compute_matrix_digest(profiles.expression), profiles.samples.astype(str))
    ]
    return compute_digest(get_code_version(), *parts)


def _require_reference_name(name: str) -> None:
    validate_name(name)
    if is_shipped_reference(name):
        raise InputError(
            f"{name!r} is the name of a reference that ships with mixtruth. Choose another name.",
            code="reserved_reference_name",
        )
    is_file = Path(name).suffix.lower() in (archive.SUFFIX, ".h5ad", ".tsv", ".csv", ".parquet")
    if is_file or set(name) & set(":/\\"):
        raise InputError(
            f"{name!r} would be parsed as a file or a method. The first argument is the "
            "reference's name, such as `lung`; input files follow it, and --out writes a file.",
            code="invalid_reference_name",
        )


def _reject_file_options(source: ProfileSource) -> None:
    options = {
        "samples": source.samples,
        "labels": source.labels,
        "cell-type-column": source.cell_type_column,
        "unit": source.input_options.unit,
        "scale": source.input_options.scale,
        "species": source.input_options.species,
    }
    for option, value in options.items():
        if value is not None:
            raise InputError(
                f"--{option} describes an input file, and none was passed. Add the file, or "
                "remove the option.",
                code="option_not_applicable",
            )


def _split_into_studies(profile_sets: Sequence[Profiles], column: str | None) -> list[Profiles]:
    """Split each set that has `column` into one study per value; any other set is one study."""
    if column is None or not profile_sets:
        return list(profile_sets)
    if not any(find_column(profiles.samples, column) for profiles in profile_sets):
        columns = dict.fromkeys(name for profiles in profile_sets for name in profiles.samples)
        raise InputError(
            f"The samples have no column {column!r}. Choose --study-column from: "
            f"{format_examples(columns, 30)}.",
            code="unknown_column",
        )
    studies = []
    for profiles in profile_sets:
        matched_column = find_column(profiles.samples, column)
        if not matched_column or profiles.name == BUILTIN:
            studies.append(profiles)
            continue
        study_names = profiles.samples[matched_column].fillna("").astype(str)
        for study_name in sorted(set(study_names)):
            study = select_samples(profiles, (study_names == study_name).to_numpy())
            studies.append(dataclasses.replace(study, name=f"{profiles.name}/{study_name}"))
    return studies
