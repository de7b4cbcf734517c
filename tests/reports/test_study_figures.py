from xml.etree import ElementTree

import pandas as pd

from mixtruth.reports.figures.studies import render_study_figures

SPECIAL_NAME = "$a_$ <b>"


def render_texts(study, **tables):
    [image] = render_study_figures(
        study, {k: pd.DataFrame(rows) for k, rows in tables.items()}
    ).values()
    return {node.text for node in ElementTree.fromstring(image).iterfind(".//{*}text")}


def test_detection_limits_show_percentages_or_never():
    rows = {"entrant": SPECIAL_NAME, "level": "coarse", "distribution": "biological"}
    rows |= {"cell_type": ["b", "nk"], "detection_limit": [0.0007, 1.0]}
    assert {SPECIAL_NAME, "B cells", "0.07%", "never"} <= render_texts(
        "sensitivity", detection_limits=rows
    )


def test_within_sample_has_no_rmse_panel_for_scores():
    scores = {
        "level": "fine",
        "entrant": SPECIAL_NAME,
        "pearson": [0.5, 0.7],
        "spearman": 0.6,
        "rmse": None,
    }
    ties = {
        "level": "fine",
        "metric": ["pearson"],
        "entrant": SPECIAL_NAME,
        "best": True,
        "tied": False,
    }
    labels = render_texts("within-sample", within_sample_scores=scores, within_sample_ties=ties)
    assert {SPECIAL_NAME, "Pearson", "Spearman"} <= labels
    assert "RMSE" not in labels


def test_context_plots_effects_without_intervals():
    rows = {"cell_type": "nk", "dataset": [SPECIAL_NAME, "blood"], "context": ["cancer", "healthy"]}
    rows |= {"mean": [-0.1, 0.1], "low": float("nan"), "high": float("nan")}
    rows |= {"p_one_sided_holm": None}
    assert {SPECIAL_NAME, "blood", "NK cells"} <= render_texts("context", context_effects=rows)
