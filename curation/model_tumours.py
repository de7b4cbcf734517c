"""The mixtruth model on real tumours: totals, T cells, intervals and flags.

    python curation/model_tumours.py --data ../shared/data

Each TCGA cohort is scored with a regression and interval widths that were fitted to the other
cancer types. The networks are the shipped ones, whose backgrounds include 26 of these tumours.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation import tissue_sets
from curation.build_contrasts import read_as_human
from curation.public_data import build_parser
from experiments.recording import Predictions, record_tables
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression, Tissue
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.methods.mixtruth import METHOD
from mixtruth.methods.mixtruth.totals import TOTALS
from mixtruth.methods.mixtruth.training.totals import compute_half_widths, fit_folds
from mixtruth.methods.runner import run_method
from mixtruth.references.lookup import load_reference
from mixtruth.references.reference import Reference

T_CELL_TYPES = ("t", "cd4_t", "cd8_t", "regulatory_t")
COUNTED_COHORTS = (
    "jimenez_ovarian",
    "jimenez_ovarian_chemo",
    "hippen_ovarian",
    "hippen_ovarian_pseudobulk",
    "vanderbilt_lung_pseudobulk",
)
OTHER_METHODS = (
    *("abis", "mcp_counter", "quantiseq", "xcell"),
    *(f"{name}:builtin" for name in ("cibersort", "cibersortx", "epic")),
    *(f"{name}:builtin" for name in ("mcp_counter", "quantiseq", "xcell")),
)
FLAG_GROUPS = {
    "lymphoma": ("tcga_lymphoma",),
    "leukaemia": ("tcga_leukaemia",),
    "solid tumours, TCGA": tissue_sets.TUMOUR_COHORTS,
    "solid tumours, others": (
        *("gide_melanoma", "hugo_melanoma", "imvigor210_bladder", "miao_kidney"),
        *("prince_pancreas", "hippen_ovarian", "jimenez_ovarian", "jimenez_ovarian_chemo"),
    ),
    "blood": (
        *("cmipb2020_pbmc", "cmipb2022_pbmc", "fg500_blood", "hoek_pbmc"),
        *("linsley_blood", "monaco_pbmc", "sdy420", "shenorr_blood"),
    ),
}
MOUSE_SETS = ("mouse_petitprez", "mouse_kidney_apol1", "mouse_gnf_means", "mouse_brain_zhang")

type Estimates = Mapping[str, mixtruth.Estimate]


def read_cohort(data: Path, name: str, tissue: Tissue | None = None) -> Expression:
    """Read a public set with the unit and scale that its metadata gives."""
    metadata = json.loads((tissue_sets.find_directory(data, name) / "SOURCE.json").read_text())
    if metadata["platform"] == "array":
        unit = "intensity"
    elif name.endswith("pseudobulk"):
        unit = "umi"
    else:
        unit = "tpm" if "tpm" in metadata["unit"].lower() else "counts"
    scale = "log2" if metadata["log2"] else "linear"
    options = InputOptions(unit=unit, scale=scale, tissue=tissue)
    return read_expression(tissue_sets.read_values(data, name), options)


def fit_held_out_references(data: Path, names: Sequence[str]) -> dict[str, Reference]:
    """Return the shipped model for each of `names`, with totals fitted to the other cohorts."""
    reference = load_reference(METHOD, "builtin")
    cohorts = tissue_sets.read_tumour_cohorts(data)
    folds = fit_folds(cohorts, tissue_sets.read_solid_cell_lines(data))
    references = {}
    for name in names:
        half_widths = compute_half_widths({k: x for k, x in folds.items() if k != name}, cohorts)
        tables = replace(folds[name], half_widths=half_widths).to_tables()
        references[name] = replace(reference, tables={**reference.tables, **tables})
    return references


def score_types(data: Path, estimates: Estimates, types: Sequence[str]) -> pd.DataFrame:
    """Return accuracy and interval metrics for each cohort and each of `types` that it measures."""
    rows = {}
    for name, estimate in estimates.items():
        truth = tissue_sets.read_truth(data, name)
        for cell_type in truth.columns.intersection(types).intersection(estimate.values.columns):
            measured = truth[cell_type].dropna()
            predicted = estimate.values.loc[measured.index, cell_type]
            if predicted.isna().all():
                continue
            bounds = [f"{cell_type}_low", f"{cell_type}_high"]
            low, high = estimate.details.reindex(measured.index, columns=bounds).to_numpy(float).T
            rows[cell_type, name] = {
                "pearson": predicted.corr(measured) if predicted.std() > 0 else np.nan,
                "rmse": ((predicted - measured) ** 2).mean() ** 0.5,
                "ratio": predicted.mean() / measured.mean(),
                "coverage": measured.between(low, high).mean(),
                "width": (high - low).mean(),
            }
    return pd.DataFrame(rows).T.rename_axis(["cell_type", "cohort"]).sort_index()


def average_cohorts(scores: pd.DataFrame) -> pd.DataFrame:
    """Average over cohorts; `ratio` is averaged geometrically."""
    means = scores.assign(ratio=np.log(scores["ratio"])).groupby("cell_type").mean()
    return means.assign(ratio=np.exp(means["ratio"]))


def degrade_expression(expression: Expression) -> Iterator[tuple[str, Expression]]:
    """Yield a cohort of counts as other laboratories might deliver it."""
    rng, gene_count = np.random.default_rng(0), len(expression.genes)
    yield "counts taken for TPM", replace(expression, unit="tpm")
    for share in (0.5, 0.25):
        yield (
            f"{share:.0%} of the genes",
            expression.take_genes(np.flatnonzero(rng.random(gene_count) < share)),
        )
    values = expression.to_frame()
    counts = values if expression.scale == "linear" else (2**values - 1).clip(lower=0)
    variants = {
        "2 million reads": 0 * counts + rng.poisson(2e6 * counts / counts.sum()),
        "a factor per gene (sd 0.6)": counts.mul(rng.lognormal(0, 0.6, gene_count), axis=0),
    }
    for label, frame in variants.items():
        yield label, Expression.from_frame(frame, "rnaseq", "counts", tissue="tumour")


def add_predictions(predictions: Predictions, variant: str, estimates: Estimates) -> None:
    predictions |= {(variant, name): estimate.values for name, estimate in estimates.items()}


def compare_t_cells(data: Path, predictions: Predictions) -> pd.DataFrame:
    """Return each method's Pearson correlation with each measurement of T cells."""
    cohorts = {name: read_cohort(data, name, "tumour") for name in COUNTED_COHORTS}
    correlations = {}
    for entrant in ("mixtruth", *OTHER_METHODS):
        method, _, reference = entrant.partition(":")
        estimates = {
            name: mixtruth.deconvolve(cohort, method=method, reference=reference or None)
            for name, cohort in cohorts.items()
        }
        add_predictions(predictions, entrant, estimates)
        correlations[entrant] = score_types(data, estimates, T_CELL_TYPES)["pearson"]
    table = pd.DataFrame(correlations).swaplevel().sort_index()
    return table.assign(best_other=table.drop(columns="mixtruth").max(axis=1)).T


def count_flags(data: Path) -> pd.DataFrame:
    """Count flagged samples, without a tissue and with the correct one."""
    rows = {}
    for group, names in FLAG_GROUPS.items():
        cohorts = [read_cohort(data, name) for name in names]
        tissues: tuple[Tissue | None, ...] = (None, "blood" if group == "blood" else "tumour")
        rows[group] = [
            sum(len(cohort.samples) for cohort in cohorts),
            *(
                sum(len(mixtruth.deconvolve(x, tissue=tissue).flags) for x in cohorts)
                for tissue in tissues
            ),
        ]
    for name in MOUSE_SETS:
        values = read_as_human(data, name)
        flags = mixtruth.deconvolve(
            values, species="human", **({"unit": "tpm"} if "zhang" in name else {})
        ).flags
        rows[name] = [values.shape[1], flags.str.contains("mouse").sum(), np.nan]
    return pd.DataFrame(rows, ["samples", "flagged", "with --tissue"]).T


def generate_tables(data: Path, predictions: Predictions) -> Iterator[tuple[str, pd.DataFrame]]:
    references = fit_held_out_references(data, tissue_sets.TUMOUR_COHORTS)
    cohorts = {name: read_cohort(data, name, "tumour") for name in references}
    estimates = {name: run_method("mixtruth", cohorts[name], references[name]) for name in cohorts}
    add_predictions(predictions, "cancer type left out", estimates)
    scores = score_types(data, estimates, TOTALS)
    yield "Each cancer type left out", scores
    yield "Means", average_cohorts(scores)

    degraded: dict[str, dict[str, mixtruth.Estimate]] = {}
    for name, cohort in cohorts.items():
        if not name.endswith("subset"):
            for label, variant in degrade_expression(cohort):
                estimate = run_method("mixtruth", variant, references[name])
                degraded.setdefault("intact", {})[name] = estimates[name]
                degraded.setdefault(label, {})[name] = estimate
    for label, variants in degraded.items():
        add_predictions(predictions, label, variants)
    means = {key: average_cohorts(score_types(data, x, TOTALS)) for key, x in degraded.items()}
    yield "Degraded input, in the genome-wide cohorts", pd.concat(means)

    counted = {x: mixtruth.deconvolve(read_cohort(data, x, "tumour")) for x in COUNTED_COHORTS}
    yield "Cohorts with counted cells", score_types(data, counted, list(DEFAULT_TREE))
    yield "T cells", compare_t_cells(data, predictions)
    yield "Flags", count_flags(data)


def main(argv: Sequence[str] | None = None) -> dict[str, pd.DataFrame]:
    flagged = (name for names in FLAG_GROUPS.values() for name in names)
    names = {*flagged, *COUNTED_COHORTS, *MOUSE_SETS, "hpa_cancer_lines"}
    parser = build_parser(__doc__, (f"**/{name}" for name in names))
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--workspace")
    arguments = parser.parse_args(argv)
    for name in sorted(names):
        tissue_sets.find_directory(arguments.data, name)  # exits if the set is missing
    results, predictions = {}, {}
    for title, table in generate_tables(arguments.data, predictions):
        print(title, table.round(3).to_string(), sep="\n", end="\n\n", flush=True)
        results[title] = table
    record_tables(
        mixtruth.Workspace(arguments.workspace), "model tumours", results, {}, predictions
    )
    return results


if __name__ == "__main__":
    main()
