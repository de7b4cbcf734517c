"""Compare two entrants of any benchmarks. The saved query `compare_runs` computes the result."""

from collections.abc import Sequence

import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.scoring.ranking import check_bootstrap_options
from mixtruth.warehouse.benchmarks import list_entry_names
from mixtruth.warehouse.database import Warehouse


def compare_runs(
    warehouse: Warehouse,
    first: str | int,
    second: str | int,
    *,
    types: str | Sequence[str] | None,
    bootstraps: int,
    seed: int,
) -> pd.DataFrame:
    """Implement `Workspace.compare_runs`."""
    check_bootstrap_options(bootstraps, seed)
    type_list = (types if isinstance(types, str) else ",".join(types or ())) or None
    selectors = {"first": str(first), "second": str(second)}
    table = warehouse.query(
        "compare_runs", **selectors, types=type_list, bootstraps=bootstraps, seed=seed
    )
    overall = table.iloc[0]
    for side, selector in selectors.items():
        if pd.isna(overall[side]):
            with warehouse.read() as connection:
                names = list_entry_names(connection)
            choices = f"such as {format_examples(names, 8)}" if names else "after a benchmark"
            raise InputError(
                f"No benchmark has the entrant, version or run {selector!r}. Pass "
                f"BENCHMARK_ID/ENTRANT, {choices}.",
                code="unknown_entrant",
            )
    if pd.isna(overall["n_pairs"]):
        raise InputError(
            f"{overall['first']} and {overall['second']} share no scored (dataset, cell type) pair"
            f"{f' of the types {type_list}' if type_list else ''}. Benchmark both on the same "
            'datasets; `mixtruth sql "FROM scores"` lists their pairs.',
            code="no_shared_pairs",
        )
    return table
