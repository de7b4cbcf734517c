"""Finding profile sets by their values, because a copy of a file can have any name."""

from collections.abc import Collection, Iterable

from mixtruth.core.expression import Expression
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.matrices import compute_matrix_checksum


def list_profile_copies(
    warehouse: Warehouse, set_names: Collection[str], expressions: Iterable[Expression] = ()
) -> list[str]:
    """Return the other stored sets that have the values of one of `set_names` or `expressions`."""
    if not warehouse.database_path.exists():
        return []
    checksums = list(map(compute_matrix_checksum, expressions))
    with warehouse.read() as connection:
        rows = connection.execute(
            """
            WITH sets AS (
                SELECT profile_set, checksum, list_contains(?::VARCHAR[], profile_set) AS is_given
                FROM profile_set_versions JOIN matrices USING (matrix_id)
                WHERE removed_at IS NULL
            )
            SELECT profile_set FROM sets
            WHERE NOT is_given AND (
                list_contains(?::VARCHAR[], checksum)
                OR checksum IN (SELECT checksum FROM sets WHERE is_given)
            )
            ORDER BY profile_set
            """,
            [list(set_names), checksums],
        ).fetchall()
    return [name for (name,) in rows]
