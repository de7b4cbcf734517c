"""Small read-only queries that workflows use to list and select stored results."""

from collections.abc import Iterable

import pandas as pd

from mixtruth.warehouse.database import Connection, fetch_one_row


def summarise_datasets(connection: Connection) -> pd.DataFrame:
    """Return one row per current dataset."""
    return connection.execute(
        """
        SELECT
            dataset, n_samples, n_genes, platform, unit, tissue, truth_kind,
            (SELECT count(DISTINCT cell_type) FROM true_fractions
             WHERE true_fractions.dataset_id = datasets.dataset_id) AS n_cell_types,
            origin
        FROM datasets ORDER BY dataset
        """
    ).df()


def summarise_references(connection: Connection) -> pd.DataFrame:
    """Return one row per trained reference."""
    return connection.execute(
        """
        SELECT
            reference,
            array_to_string(methods, ', ') AS methods,
            array_to_string(sources, ', ') AS sources,
            created_at
        FROM trained_references ORDER BY reference
        """
    ).df()


def list_truth_cell_types(connection: Connection) -> set[str]:
    """Return the cell types that any current dataset measures."""
    rows = connection.execute("SELECT DISTINCT cell_type FROM truth").fetchall()
    return {cell_type for (cell_type,) in rows}


def load_run_reasons(connection: Connection, run_ids: Iterable[int]) -> dict[str, str | None]:
    """Return the skip or failure reason by run key; it is None for a finished run."""
    query = "SELECT run_key, reason FROM runs WHERE run_id IN (SELECT unnest(?::INTEGER[]))"
    return dict(connection.execute(query, [list(run_ids)]).fetchall())


def list_code_versions(connection: Connection, run_ids: Iterable[int]) -> list[str]:
    """Return the distinct code versions that computed `run_ids`, sorted."""
    query = "SELECT DISTINCT code_version FROM runs WHERE list_contains(?, run_id) ORDER BY ALL"
    return [version for (version,) in connection.execute(query, [list(run_ids)]).fetchall()]


def find_saved_deconvolutions(connection: Connection, dataset_id: int) -> dict[str, int]:
    """Return each entrant's latest saved run id on a dataset, newest first."""
    rows = connection.execute(
        """
        SELECT DISTINCT ON (entrant) entrant, run_id
        FROM studies JOIN study_runs USING (study_id) JOIN runs USING (run_id)
        WHERE study = 'deconvolution' AND dataset_id = ?
        ORDER BY last_asked_at DESC
        """,
        [dataset_id],
    )
    return dict(rows.fetchall())


def find_latest_result(
    connection: Connection, study_names: Iterable[str]
) -> tuple[str | None] | None:
    """Find the latest saved deconvolution, benchmark, or study named in `study_names`.

    Return `(dataset,)` for a deconvolution, `(None,)` for a benchmark or study, and None if there
    is no such result.
    """
    return fetch_one_row(
        connection.execute(
            """
            SELECT dataset FROM (
                SELECT datasets.dataset, last_asked_at
                FROM studies JOIN study_runs USING (study_id) JOIN runs USING (run_id)
                JOIN datasets USING (dataset_id)
                WHERE study = 'deconvolution'
                UNION ALL SELECT NULL, last_asked_at FROM benchmarks
                UNION ALL SELECT NULL, last_asked_at FROM studies WHERE list_contains(?, study)
            )
            ORDER BY last_asked_at DESC LIMIT 1
            """,
            [list(study_names)],
        )
    )


def has_benchmarks(connection: Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM benchmarks LIMIT 1").fetchall())
