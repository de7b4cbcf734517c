"""Look up the stored results of `compare`, `associate` and `survival`."""

from mixtruth.warehouse.database import Connection


def list_dataset_studies(
    connection: Connection, dataset_id: int, artifact_name: str
) -> list[tuple[int, bytes]]:
    """Return the id and the artifact of each study of a dataset that has it, latest first."""
    query = """
        SELECT study_id, content FROM studies
        JOIN artifacts ON owner = 'study' AND owner_id = study_id AND name = ?
        WHERE study_id IN (
            SELECT study_id FROM study_runs JOIN runs USING (run_id) WHERE dataset_id = ?
        )
        ORDER BY last_asked_at DESC
    """
    return connection.execute(query, [artifact_name, dataset_id]).fetchall()
