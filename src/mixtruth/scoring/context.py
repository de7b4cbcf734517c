"""Tests of whether a cell type scores lower in some datasets, such as cancer-associated ones."""

import pandas as pd

from mixtruth.analysis.linear_models import fit_linear_model
from mixtruth.analysis.multiple_testing import adjust_holm


def select_comparable_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `scores` (entrant, cell_type, dataset, pearson) that the model can use.

    An entrant must have a score for a cell type in every dataset that measures it. A cell type
    requires two datasets and two such entrants.
    """
    scores = scores.dropna(subset="pearson")
    dataset_counts = scores.groupby("cell_type")["dataset"].transform("nunique")
    covered_counts = scores.groupby(["cell_type", "entrant"])["dataset"].transform("size")
    scores = scores[(covered_counts == dataset_counts) & (dataset_counts > 1)]
    return scores[scores.groupby("cell_type")["entrant"].transform("nunique") > 1]


def fit_dataset_effects(scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a t test per cell type and dataset, and an F test per cell type.

    `scores` comes from `select_comparable_scores`. Each entrant's mean over datasets is subtracted
    first; each cell type then gets the model `pearson ~ 0 + dataset`. Holm's correction spans all
    cell types and datasets.
    """
    from scipy import stats

    entrant_means = scores.groupby(["cell_type", "entrant"])["pearson"].transform("mean")
    centred_scores = scores.assign(pearson=scores["pearson"] - entrant_means)
    effects_by_type, anova_rows = {}, []
    for cell_type, rows in centred_scores.groupby("cell_type"):
        design = pd.get_dummies(rows["dataset"])
        fit = fit_linear_model(rows["pearson"], design, intercept=False)
        effects_by_type[cell_type] = fit.coefficients.assign(
            n_entrants=design.sum(), df=fit.residual_df
        )
        anova_rows.append((cell_type, design.shape[1], fit.residual_df, fit.f, fit.f_p))

    fits = pd.concat(effects_by_type, names=["cell_type", "dataset"])
    p_one_sided = stats.t.cdf(fits["t"], fits["df"])
    effects = fits[["n_entrants", "estimate", "low", "high", "std_error", "t", "df"]].assign(
        p_one_sided=p_one_sided,
        p_two_sided=fits["p"],
        p_one_sided_holm=adjust_holm(p_one_sided),
        p_two_sided_holm=adjust_holm(fits["p"]),
    )
    anova = pd.DataFrame(anova_rows, columns=["cell_type", "n_datasets", "df", "f", "p"])
    return effects.rename(columns={"estimate": "mean"}).reset_index(), anova
