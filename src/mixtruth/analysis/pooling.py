"""Joining the tests of several datasets: pooling, and adjustment for multiple testing."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from mixtruth.analysis.clinical import normalise_group
from mixtruth.analysis.regression import pool_effects
from mixtruth.analysis.results import POOLED

_CONTRAST_COLUMNS = ("cell_type", "group", "baseline", "time")
_COUNT_COLUMNS = ("n_group", "n_baseline", "n_subjects", "n_events")


def get_contrast_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that, with `dataset`, identify a row."""
    return [name for name in _CONTRAST_COLUMNS if name in table]


def join_datasets(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack `tables` by dataset, and append a pooled row for each contrast tested in several."""
    table = pd.concat(tables, names=["dataset"]).reset_index("dataset").reset_index(drop=True)
    if len(tables) == 1:
        return table
    contrast_columns, rows = get_contrast_columns(table), []
    tested = table[table["standard_error"] > 0]
    # Cohorts spell one group differently: "Non-responder" and "non_responder".
    keys = [tested[name].map(normalise_group) for name in contrast_columns[1:]]
    for _, members in tested.groupby([tested["cell_type"], *keys], sort=False):
        if members["dataset"].is_unique and len(members) > 1:
            effect, heterogeneity = pool_effects(
                members["effect"].to_numpy(float), members["standard_error"].to_numpy(float)
            )
            row = {"dataset": POOLED, **members.iloc[0][contrast_columns]}
            row |= members.filter(_COUNT_COLUMNS).sum().to_dict()
            row |= effect._asdict() | {"n_datasets": len(members)} | heterogeneity._asdict()
            if "paired" in members:
                row["paired"] = members["paired"].all()
            if "same_as" in members and members["same_as"].nunique(dropna=False) == 1:
                row["same_as"] = members["same_as"].iloc[0]
            rows.append(row)
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True)


def find_unpooled_contrasts(table: pd.DataFrame) -> list[str]:
    """Describe each dataset's contrasts that are in no pooled row of the joined `table`."""
    columns = get_contrast_columns(table)[1:]
    is_pooled = table["dataset"] == POOLED
    keys = [tuple(map(normalise_group, row)) for row in table[columns].to_numpy()]
    pooled_keys = {key for key, pooled in zip(keys, is_pooled, strict=True) if pooled}
    unpooled = table[[key not in pooled_keys for key in keys]].drop_duplicates(
        ["dataset", *columns]
    )
    return [
        f"{row['group']} against {row['baseline']} in {row['dataset']}"
        + (f" ({row['time']})" if "time" in row else "")
        for row in unpooled.to_dict("records")
    ]


def adjust_p_values(table: pd.DataFrame) -> pd.Series:
    """Adjust `p` by Benjamini-Hochberg within each dataset, counting `same_as` rows once."""
    adjusted = pd.Series(np.nan, table.index)
    tests = table.assign(cell_type=table["same_as"].fillna(table["cell_type"])).dropna(subset="p")
    for _, rows in tests.groupby("dataset"):
        contrasts = rows.groupby(get_contrast_columns(rows))
        distinct = stats.false_discovery_control(contrasts["p"].first())
        adjusted[rows.index] = distinct[contrasts.ngroup()]
    return adjusted
