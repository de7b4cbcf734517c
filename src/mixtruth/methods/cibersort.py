"""CIBERSORT: nu-support-vector regression of each sample on a signature matrix.

Reference table: `signature` (gene x type, linear).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.translation import derive_translation
from mixtruth.methods.as_is import invert_log_as_original
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.matching import match_signature
from mixtruth.methods.options import require_between
from mixtruth.numerics.quantiles import compute_overall_median, normalise_quantiles
from mixtruth.numerics.rows import correlate_rows, normalise_rows, standardise_rows
from mixtruth.numerics.svr import fit_nu_svr
from mixtruth.references.reference import Reference
from mixtruth.references.user_files import read_signature_tables

if TYPE_CHECKING:
    from mixtruth.references.training.atlas import Atlas
    from mixtruth.references.training.data import TrainingData
    from mixtruth.references.training.markers import Markers

NU_VALUES = np.array([0.25, 0.5, 0.75])
MAX_PERMUTATIONS = 100_000
GENE_COUNTS_PER_TYPE = range(20, 55, 5)
LM22_ADVICE = (
    "The published signature, LM22, is licensed for non-commercial use after registration at "
    "cibersortx.stanford.edu. Pass your own copy with --reference LM22.txt"
)


@dataclass(frozen=True)
class Options:
    mode: Literal["relative", "absolute", "no_sum_to_1"] = "relative"
    """`absolute` is the original's sig.score, and `no_sum_to_1` is its other absolute method."""
    qn: bool | None = None
    """Whether to quantile-normalise the cohort. Default: true for arrays."""
    permutations: int = 0
    """The number of random mixtures in the null distribution of the p-values."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_between("permutations", self.permutations, 0, MAX_PERMUTATIONS)


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    qn = expression.platform == "array" if options.qn is None else options.qn
    outputs = reference.tables["signature"].columns
    signature, rows, coverage = match_signature(
        "CIBERSORT", expression, reference.tables["signature"]
    )
    expression = invert_log_as_original(expression)
    if qn:
        expression = normalise_quantiles(expression)
    mixtures = materialise_expression(expression.take_genes(rows))

    weights, details = fit_regression(mixtures, signature)
    if options.permutations:
        p_values = _compute_p_values(mixtures, signature, details["correlation"], options)
        details.insert(0, "p_value", p_values)
    if options.mode != "no_sum_to_1":
        weights = normalise_rows(weights)
    if options.mode == "absolute":
        totals = np.median(mixtures.to_frame(), axis=0) / max(compute_overall_median(expression), 1)
        weights = weights * totals[:, None]
    if options.mode != "relative":
        details["absolute_score"] = weights.sum(axis=1)

    depends_on_cohort = qn or options.permutations or options.mode == "absolute"
    message = "With these options, each result depends slightly on the cohort."
    return Fit(
        native=pd.DataFrame(weights, columns=signature.columns).reindex(columns=outputs),
        measure="relative fraction" if options.mode == "relative" else "score",
        details=details,
        coverage=coverage,
        notes=(Note("depends_on_cohort", "info", message),) if depends_on_cohort else (),
        resolved_options={"qn": qn},
        # Unlike other methods' scores, these are additive.
        translation=reference.translation
        or derive_translation(outputs, additive=True, tree=reference.tree),
    )


def materialise_expression(expression: Expression) -> Expression:
    """Evaluate a lazy view of a few hundred genes once, for steps that read it repeatedly."""
    return replace(expression, matrix=expression.to_frame().to_numpy())


def fit_regression(
    mixtures: Expression, signature: pd.DataFrame
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return non-negative weights (samples x types), and each sample's correlation and RMSE.

    `mixtures` and `signature` must have the same genes.
    """
    values = signature.to_numpy()
    design = (values - values.mean()) / values.std(ddof=1)
    results = mixtures.map_samples(partial(_fit_block, design=design))
    return results[:, :-2], pd.DataFrame(results[:, -2:], columns=["correlation", "rmse"])


def _fit_block(block: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Return each sample's weights, correlation and RMSE for its best nu, or NaN if none fits."""
    targets = standardise_rows(np.ascontiguousarray(block.T))
    results = np.full((len(targets), design.shape[1] + 2), np.nan)
    valid_samples = np.flatnonzero(np.isfinite(targets[:, 0]))
    targets = targets[valid_samples]
    sample_count, nu_count = len(targets), len(NU_VALUES)
    weights = fit_nu_svr(design, targets.repeat(nu_count, axis=0), np.tile(NU_VALUES, sample_count))
    # A weight within the solver's tolerance of zero is not evidence of a cell type.
    weights = np.where(weights > 1e-9, weights, 0).reshape(sample_count, nu_count, design.shape[1])
    fitted = normalise_rows(weights) @ design.T
    rmse = np.sqrt(np.mean((fitted - targets[:, None]) ** 2, axis=2))
    best = np.arange(sample_count), np.nan_to_num(rmse, nan=np.inf).argmin(axis=1)
    fits = np.column_stack([weights[best], correlate_rows(fitted[best], targets), rmse[best]])
    results[valid_samples] = np.where(np.isnan(fits[:, -1:]), np.nan, fits)
    return results


def _compute_p_values(
    mixtures: Expression, signature: pd.DataFrame, correlations: pd.Series, options: Options
) -> np.ndarray:
    """Compare `correlations` with those of mixtures drawn at random from the cohort's values."""
    rng = np.random.default_rng(options.seed)
    # Sorting makes the draws independent of the sample order.
    values = np.sort(mixtures.to_frame().to_numpy(), axis=None)
    draws = [rng.choice(values, len(signature), replace=False) for _ in range(options.permutations)]
    permuted = replace(mixtures, matrix=np.array(draws).T, samples=pd.RangeIndex(len(draws)))
    null = np.sort(fit_regression(permuted, signature)[1]["correlation"].fillna(-1).to_numpy())
    exceedance_counts = len(null) - np.searchsorted(null, correlations)
    return np.where(correlations.isna(), np.nan, (exceedance_counts + 1) / (len(null) + 1))


def train_reference(data: TrainingData) -> TrainingResult:
    markers = data.markers
    signature = build_signature(markers.atlas, markers, markers.list_branches())
    return TrainingResult({"signature": signature}, data.build_fraction_translation())


def build_signature(atlas: Atlas, markers: Markers, groups: dict[str, list[str]]) -> pd.DataFrame:
    """Take each group's top genes by fold change, as many as minimise the condition number."""
    from mixtruth.references.training.markers import REGRESSION_TPM_RANGE, merge_rankings
    from mixtruth.references.training.precision import prune_genes

    rankings = [
        markers.rank_genes(types, max(GENE_COUNTS_PER_TYPE), tpm_range=REGRESSION_TPM_RANGE)
        for types in groups.values()
    ]
    candidates = [
        merge_rankings(x.iloc[:count] for x in rankings) for count in GENE_COUNTS_PER_TYPE
    ]
    genes = min(candidates, key=lambda genes: np.linalg.cond(atlas.expression.loc[genes]))
    # `atlas` has a column either for a group or for each of its types.
    group_columns = [[name, *types] for name, types in groups.items()]
    return atlas.expression.loc[prune_genes(atlas, genes, group_columns)]


METHOD = Method(
    name="cibersort",
    title="CIBERSORT",
    citation="Newman et al., Nature Methods 2015, doi:10.1038/nmeth.3337",
    fit=fit,
    options=Options,
    r_option_hints={
        "perm": "permutations=N",
        "absolute": "mode=absolute",
        "abs_method": "mode=absolute (for sig.score) or mode=no_sum_to_1",
    },
    needs="linear",
    default_reference=None,
    licence_advice=LM22_ADVICE,
    read_reference=read_signature_tables,
    train_reference=train_reference,
    trains_from_markers=True,
)
