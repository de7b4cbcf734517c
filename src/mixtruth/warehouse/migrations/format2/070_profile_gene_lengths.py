"""Store the gene lengths of each profile set that is in counts or CPM."""

import pandas as pd
from duckdb import DuckDBPyConnection

from mixtruth.core.genes import infer_species
from mixtruth.warehouse.gene_lengths import build_length_rows


def migrate_tables(connection: DuckDBPyConnection) -> None:
    connection.execute(
        "CREATE TABLE profile_gene_lengths "
        "(profile_set_id INTEGER, gene_index INTEGER, length DOUBLE)"
    )
    profile_sets = connection.execute(
        """
        SELECT profile_set_id, unit, list(gene ORDER BY gene_index)
        FROM profile_set_versions JOIN matrix_genes USING (matrix_id) GROUP BY ALL
        """
    ).fetchall()
    for set_id, unit, names in profile_sets:
        genes = pd.Index(names)
        rows = build_length_rows(genes, unit, infer_species(genes))
        if len(rows):
            rows.insert(0, "profile_set_id", set_id)
            connection.from_df(rows).insert_into("profile_gene_lengths")
