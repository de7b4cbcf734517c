import pandas as pd

from mixtruth.reports.benchmark import _find_ties, _list_near_ties


def test_near_ties_count_even_if_the_bootstrap_separates_them():
    leaderboard = pd.DataFrame(
        {"pearson": [0.9, 0.895, 0.8, 0.95], "rank": [1, 2, 3, None], "tied": False}
    )
    assert _find_ties(leaderboard).tolist() == [True, True, False, False]
    assert not _find_ties(leaderboard.drop(index=1)).any()


def test_near_ties_of_a_cell_type_require_the_same_datasets():
    scores = pd.DataFrame(
        {
            "entrant": ["best", "best", "near", "near", "partial"],
            "dataset": ["x", "y", "x", "y", "x"],
            "pearson": [0.9, 0.7, 0.89, 0.7, 0.85],
            "cell_type": "b",
        }
    )
    assert _list_near_ties(scores, "b", "best") == "near"
