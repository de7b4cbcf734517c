"""Record the samples behind a trained reference, and the training as a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mixtruth.core.purified import Profiles
from mixtruth.io.tables.reader import find_column
from mixtruth.methods.training import Trained
from mixtruth.tracking.artifacts import format_csv
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.recording import record_study

_ACCESSION_COLUMNS = {
    "gsm": ("gsm", "geo_accession", "sample"),
    "gse": ("gse", "series", "source", "profile_set"),
}


def list_training_samples(
    profile_sets: Sequence[Profiles], background_sets: Sequence[Profiles]
) -> pd.DataFrame:
    """Return the rows of `training_samples`."""
    tables = [_build_sample_rows(profiles, "training") for profiles in profile_sets]
    tables += [_build_sample_rows(profiles, "background") for profiles in background_sets]
    return pd.concat(tables, ignore_index=True)


def record_training(
    warehouse: Warehouse,
    trained: Trained,
    parameters: Mapping[str, Any],
    samples: pd.DataFrame,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Record the study `training`, which the MLflow mirror logs."""
    references = trained.references
    training_samples = samples[samples["role"] == "training"]
    record_study(
        warehouse,
        "training",
        parameters={
            **parameters,
            "reference": trained.name,
            "methods": [reference.method for reference in references],
            "sources": list(references[0].sources),
            **{f"fingerprint.{part.method}": part.digest[:12] for part in references},
        },
        metrics={
            "n_samples": len(training_samples),
            "n_cell_types": training_samples["cell_type"].nunique(),
        },
        files={"samples.csv": format_csv(samples), "notes.txt": "\n".join(trained.notes).encode()},
        tags=tags,
    )


def _build_sample_rows(profiles: Profiles, role: str) -> pd.DataFrame:
    samples = profiles.samples.reset_index(drop=True).assign(
        role=role, profile_set=profiles.name, sample=profiles.expression.samples.astype(str)
    )
    rows = samples.reindex(columns=["role", "profile_set", "sample", "cell_type", "donor"])
    for accession, names in _ACCESSION_COLUMNS.items():
        rows[accession] = pd.Series(pd.NA, rows.index, dtype="string")
        for column in filter(None, (find_column(samples, name) for name in names)):
            matches = samples[column].astype("string").str.extract(rf"(?i)({accession}\d+)")[0]
            rows[accession] = rows[accession].fillna(matches.str.upper())
    return rows.astype("string")
