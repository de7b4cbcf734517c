"""Sets of purified profiles in the warehouse."""

from datetime import datetime

import pandas as pd
from sqlalchemy import DateTime
from sqlmodel import Field, SQLModel

from mixtruth.core.digests import compute_digest
from mixtruth.core.errors import InputError, build_unknown_name_error
from mixtruth.core.purified import Profiles
from mixtruth.core.species import BUILTIN_NAMES
from mixtruth.profiles.flags import add_flags, select_usable_profiles
from mixtruth.profiles.labels import resolve_label
from mixtruth.warehouse.database import Connection, Warehouse, fetch_one_row, make_selector
from mixtruth.warehouse.frames import to_long, to_wide
from mixtruth.warehouse.gene_lengths import build_length_rows
from mixtruth.warehouse.matrices import (
    compute_matrix_digest,
    delete_matrix,
    is_species_compatible,
    load_matrix,
    save_matrix,
)
from mixtruth.warehouse.models import get_utc_now, make_id_field, make_timestamp_field
from mixtruth.warehouse.names import build_name_taken_error, validate_name
from mixtruth.warehouse.transaction import Transaction
from mixtruth.warehouse.trees import get_tree_digest_parts, load_tree, save_tree

BUILTIN = "builtin"
_SAMPLE_COLUMNS = ["cell_type", "donor", "flag"]
_FROM_CURRENT_SETS = "FROM profile_set_versions WHERE removed_at IS NULL"


class ProfileSetRow(SQLModel, table=True):
    __tablename__ = "profile_set_versions"

    profile_set_id: int = make_id_field()
    profile_set: str
    origin: str
    matrix_id: int | None
    digest: str
    platform: str
    unit: str
    species: str | None
    tree_id: str
    n_genes: int
    created_at: datetime = make_timestamp_field()
    removed_at: datetime | None = Field(default=None, sa_type=DateTime)


def validate_profile_set_name(name: str) -> None:
    validate_name(name)
    if name in BUILTIN_NAMES:
        raise InputError(
            f"`{name}` ships with mixtruth, and cannot be replaced or removed.",
            code="reserved_name",
        )


def store_profiles(
    warehouse: Warehouse,
    profiles: Profiles,
    *,
    origin: str = "",
    replace: bool = False,
    check: bool = True,
) -> Profiles:
    """Save `profiles`, and return them with the flags and notes that `check` adds."""
    validate_profile_set_name(profiles.name)
    profiles = add_flags(profiles) if check else profiles
    with warehouse.write() as transaction:
        save_profiles(transaction, profiles, origin=origin, replace=replace)
    return profiles


def save_profiles(
    transaction: Transaction, profiles: Profiles, *, origin: str = "", replace: bool = False
) -> int:
    """Return the set's id; adding the same content again changes nothing.

    A sample with text in its `flag` column, or with no cell type, is stored but never loaded.
    """
    samples = profiles.samples.astype(object).map(str, na_action="ignore").replace("", None)
    samples = samples.assign(
        cell_type=samples["cell_type"].map(resolve_label, na_action="ignore", tree=profiles.tree)
    )
    expression = profiles.expression
    content_digest = compute_digest(
        compute_matrix_digest(expression), samples, *get_tree_digest_parts(profiles.tree)
    )
    is_builtin = profiles.name in BUILTIN_NAMES
    query = f"SELECT profile_set_id, digest, species {_FROM_CURRENT_SETS} AND profile_set = ?"
    if existing := fetch_one_row(transaction.execute(query, [profiles.name])):
        existing_id, existing_digest, existing_species = existing
        is_same = existing_digest == content_digest and is_species_compatible(
            existing_species, expression
        )
        if is_same and (is_builtin or not replace):
            return existing_id
        if not (replace or is_builtin):
            raise build_name_taken_error("profile set", profiles.name)
        delete_profiles(transaction, profiles.name)

    set_id = transaction.add(
        ProfileSetRow,
        profile_set=profiles.name,
        origin=origin or profiles.name,
        matrix_id=None if is_builtin else save_matrix(transaction, expression),
        digest=content_digest,
        platform=expression.platform,
        unit=expression.unit,
        species=expression.species,
        tree_id=save_tree(transaction, profiles.tree),
        n_genes=len(expression.genes),
    ).profile_set_id
    lengths = build_length_rows(expression.genes, expression.unit, expression.species)
    transaction.insert("profile_gene_lengths", lengths, profile_set_id=set_id)
    sample_rows = samples.reindex(columns=_SAMPLE_COLUMNS).astype("string")
    sample_rows = sample_rows.assign(
        sample_index=range(len(sample_rows)), sample=expression.samples.astype(str)
    )
    transaction.insert("profile_samples", sample_rows, profile_set_id=set_id)
    attribute_columns = samples.drop(columns=_SAMPLE_COLUMNS, errors="ignore")
    if attribute_columns.notna().any(axis=None):
        attributes = to_long(attribute_columns, "attribute", "value")
        transaction.insert("profile_attributes", attributes, profile_set_id=set_id)
    return set_id


def list_profile_set_names(connection: Connection) -> list[str]:
    rows = connection.execute(
        f"SELECT profile_set {_FROM_CURRENT_SETS} ORDER BY profile_set"
    ).fetchall()
    return [BUILTIN, *(name for (name,) in rows if name != BUILTIN)]


def find_profiles(connection: Connection, name: str) -> tuple[int, int]:
    """Return the ids of the profile set `name` and of its matrix."""
    query = f"SELECT profile_set_id, matrix_id {_FROM_CURRENT_SETS} AND profile_set = ?"
    row = fetch_one_row(connection.execute(query, [name]))
    if row is None:
        raise build_unknown_name_error("profile set", name, list_profile_set_names(connection))
    return row


def load_profiles(warehouse: Warehouse, name: str, *, include_unusable: bool = False) -> Profiles:
    """Load `name` with text columns. `include_unusable` keeps flagged and unlabelled samples."""
    return load_profiles_with_id(warehouse, name, include_unusable=include_unusable)[0]


def load_profiles_with_id(
    warehouse: Warehouse, name: str, *, include_unusable: bool = False
) -> tuple[Profiles, int | None]:
    """Return the result of `load_profiles` and the set's id, which is None for `builtin`."""
    if name in BUILTIN_NAMES:
        from mixtruth.profiles.builtin import load_builtin_profiles

        return load_builtin_profiles(name), None
    with warehouse.read() as connection:
        set_id, matrix_id = find_profiles(connection, name)
        expression = load_matrix(connection, matrix_id)
        select = make_selector(connection, "profile_set_id", set_id)
        sample_rows = select(
            "cell_type, donor, flag", "profile_samples", "ORDER BY sample_index"
        ).df()
        attributes = select("sample, attribute, value", "profile_attributes").to_arrow_table()
        [(tree_id,)] = select("tree_id", "profile_set_versions").fetchall()
        tree = load_tree(connection, tree_id)
    samples = sample_rows.set_axis(expression.samples).join(to_wide(attributes, expression.samples))
    profiles = Profiles(name, expression, samples, tree)
    return profiles if include_unusable else select_usable_profiles(profiles), set_id


def delete_profiles(transaction: Transaction, name: str) -> None:
    """Release `name` and delete the expression. Simulated datasets keep their own copy."""
    set_id, matrix_id = find_profiles(transaction.connection, name)
    if matrix_id is not None:
        delete_matrix(transaction, matrix_id)
    transaction.execute("DELETE FROM profile_gene_lengths WHERE profile_set_id = ?", [set_id])
    transaction.execute(
        "UPDATE profile_set_versions SET removed_at = ? WHERE profile_set_id = ?",
        [get_utc_now(), set_id],
    )


def list_profile_samples(connection: Connection) -> pd.DataFrame:
    """Return one row per sample of every profile set that the user added."""
    return connection.execute(
        "SELECT profile_set, sample, cell_type, donor, flag, platform, unit, n_genes, origin "
        "FROM profile_set_versions JOIN profile_samples USING (profile_set_id) "
        "WHERE removed_at IS NULL AND profile_set NOT IN (?, ?) "
        "ORDER BY profile_set, sample_index",
        list(BUILTIN_NAMES),
    ).df()
