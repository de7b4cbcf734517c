"""The model's validation scripts; those that train do so only briefly."""

import pandas as pd
import pytest

from curation import model_choices, model_held_out, model_tumours
from experiments import model_cohorts


def test_builtin_model_accuracy_and_interval_coverage(shared, tmp_path):
    tables = model_cohorts.main(["--data", str(shared / "data"), "--workspace", str(tmp_path)])
    for title in ("Beside published references", "Beside built-in references", "Subsets"):
        assert tables[title].index[0] == "mixtruth"
        assert tables[title]["bayes_factor"].min() > 3
    cross_validated = tables["mRNA content from the other studies"].loc["mean"]
    shipped = tables["As shipped"].loc["mean"]
    assert shipped["pearson"] >= 0.795 and shipped["rmse"] <= 0.056
    assert cross_validated["pearson"] > 0.77
    assert cross_validated["rmse"] < 0.06
    assert 0.85 < tables["Coverage of the 90% intervals"].loc["mean", "left out"] < 0.95
    flags = tables["Flags"]
    assert (flags["flagged"] / flags["samples"]).iloc[:2].tolist() == [0, 1]
    degraded = tables["Damaged input"]
    assert degraded.loc["10% of the genes", "width"] > degraded.loc["intact", "width"]
    assert tables["Trained on one study"].loc["mean", "pearson"] > 0.7


def test_tumour_accuracy_with_each_cancer_type_left_out(shared, tmp_path):
    tables = model_tumours.main(["--data", str(shared / "data"), "--workspace", str(tmp_path)])
    leukocytes, purity = (tables["Means"].loc[name] for name in ("leukocyte", "cancer"))
    assert leukocytes["pearson"] >= 0.86 and leukocytes["rmse"] <= 0.07
    assert 0.8 < leukocytes["ratio"] < 1.25
    assert purity["pearson"] >= 0.73 and purity["rmse"] <= 0.125
    assert purity["width"] < 0.45
    assert tables["Means"]["coverage"].between(0.85, 0.95).all()
    t_cells = tables["T cells"].drop("best_other")
    mean_margins = (t_cells.loc["mixtruth"] - t_cells.drop("mixtruth")).mean(axis=1)
    assert (mean_margins > 0).all()
    flagged_shares = tables["Flags"]["flagged"] / tables["Flags"]["samples"]
    assert flagged_shares[["solid tumours, TCGA", "solid tumours, others"]].max() < 0.05
    assert flagged_shares["blood"] < 0.02


def test_recovers_tumours_from_held_out_atlas(shared, tmp_path):
    directories = ["--data", str(shared / "data"), "--workspace", str(tmp_path)]
    tables = model_held_out.main(
        [*directories, "--atlas", "kim_lung", "--steps", "200", "--n", "30"]
    )
    assert (
        tables["kim_lung", "tumours"].loc[("kim_lung-blended", "mixtruth:retrained"), "mean"] > 0.9
    )


def test_variant_is_selected_without_the_scored_study():
    cohorts = ["cmipb2020_pbmc", "cmipb2022_pbmc", "hoek_pbmc"]  # the first two are one study
    scores = {
        "best on CMI-PB": pd.DataFrame({"pearson": [0.9, 0.99, 0.5]}, cohorts),
        "best on Hoek": pd.DataFrame({"pearson": [0.1, 0.2, 0.6]}, cohorts),
    }
    selected = model_choices.select_variants_by_other_studies(scores)
    assert selected["pearson"].tolist() == [0.1, 0.2, 0.5]


def test_variants_change_the_trained_model(shared):
    cohorts = ["--cohort", "hoek_pbmc", "--cohort", "becht_mixtures"]
    variants = ["--variant", "no arrays", "--variant", "no least squares", "--steps", "100"]
    pearson = model_choices.main(["--data", str(shared / "data"), *cohorts, *variants])["pearson"]
    assert pearson["no arrays"] > 0.8
    assert pearson["no least squares"] != pytest.approx(pearson["no arrays"], abs=1e-3)
