"""Record a curation scan as a run."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mixtruth.tracking.artifacts import format_csv
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.recording import record_study


def record_scan(
    warehouse: Warehouse,
    sources: pd.DataFrame,
    rules_version: str,
    notes: Sequence[str],
    tags: Mapping[str, str] | None = None,
) -> None:
    """Record the study `curation scan`. `sources` has one row of counts per `source`."""
    totals = sources.select_dtypes("number").sum()
    record_study(
        warehouse,
        "curation scan",
        parameters={"sources": sources["source"].tolist(), "rules": rules_version},
        metrics={f"n_{name}": total for name, total in totals.items()},
        files={"sources.csv": format_csv(sources), "notes.txt": "\n".join(notes).encode()},
        tags=tags,
    )
