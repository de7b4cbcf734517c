import pandas as pd

from mixtruth.analysis.summary import summarise_findings
from mixtruth.core.cell_types import DEFAULT_TREE


def test_numeric_groups_are_prefixed_with_their_column():
    row = {"cell_type": "b", "group": "7", "baseline": "0", "effect": -0.1, "same_as": None}
    table = pd.DataFrame([row | {"p": 0.001, "p_adjusted": 0.01}])
    summary = summarise_findings("comparison", table, {"by": "day"}, DEFAULT_TREE)
    assert "Lower in day 7 than in day 0" in summary
