"""Infer the species of each matrix from its gene ids, and copy it to the matrix's owner."""

from duckdb import DuckDBPyConnection

from mixtruth.core.genes import infer_species


def migrate_tables(connection: DuckDBPyConnection) -> None:
    for table in ("matrices", "dataset_versions", "profile_set_versions"):
        connection.execute(f"ALTER TABLE {table} ADD COLUMN species VARCHAR")
    for (matrix_id,) in connection.execute("SELECT matrix_id FROM matrices").fetchall():
        genes = connection.execute(
            "SELECT gene FROM matrix_genes WHERE matrix_id = ? ORDER BY gene_index", [matrix_id]
        ).fetchnumpy()["gene"]
        connection.execute(
            "UPDATE matrices SET species = ? WHERE matrix_id = ?", [infer_species(genes), matrix_id]
        )
    connection.execute(
        """
        UPDATE dataset_versions AS versions SET species = matrices.species
        FROM matrices WHERE matrices.matrix_id = versions.matrix_id;

        UPDATE dataset_versions AS versions SET species = matrices.species
        FROM designs JOIN matrices ON matrices.matrix_id = basis_matrix_id
        WHERE designs.dataset_id = versions.dataset_id;

        UPDATE profile_set_versions AS versions SET species = matrices.species
        FROM matrices WHERE matrices.matrix_id = versions.matrix_id;

        UPDATE profile_set_versions SET species = 'human' WHERE profile_set = 'builtin';
        """
    )
