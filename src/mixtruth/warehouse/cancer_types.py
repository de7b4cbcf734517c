"""The cancer type of each dataset, which external methods can request."""

from mixtruth.warehouse.database import Connection


def load_cancer_types(connection: Connection) -> dict[str, str]:
    """Return the cancer type by dataset name, where the sample table has exactly one.

    It is in the column `cancer_type`, or in `cancer_line` for the Challenge's designs.
    """
    rows = connection.execute(
        """
        SELECT dataset, min(value) FROM datasets JOIN sample_attributes USING (dataset_id)
        WHERE regexp_full_match(attribute, 'cancer[ ._]?(type|line)', 'i')
        GROUP BY dataset HAVING count(DISTINCT value) = 1
        """
    )
    return dict(rows.fetchall())
