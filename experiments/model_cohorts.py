"""The shipped mixtruth model on real blood: accuracy, intervals, damaged input and flags.

    python experiments/model_cohorts.py [--data ../shared/data] --workspace NEW_DIRECTORY

Without --data it downloads the eight scored cohorts, and omits what needs other public sets.
Two things in the model were set on these cohorts: the mRNA content of monocytes and neutrophils,
and one factor on the width of the intervals. Each is set again here without the study being scored.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths
from experiments.cohort_benchmark import RELATIVE_TRUTH, SIX_TYPES, add_cohorts
from experiments.cohort_tables import Cohort, load_cohort, read_cohort
from experiments.recording import Predictions, record_tables

# The cohorts with eight samples or more and one of the six types, and the study of each.
STUDIES = {
    "becht_mixtures": "Becht",
    "cmipb2020_pbmc": "CMI-PB",
    "cmipb2022_pbmc": "CMI-PB",
    "hoek_pbmc": "Hoek",
    "monaco_pbmc": "Monaco",
    "newman_lymphoma": "Newman",
    "sdy420": "SDY420",
    "shenorr_blood": "Shen-Orr",
}
ADDITIONAL_COHORTS = ("fg500_blood", "linsley_blood")
PUBLISHED = ("mcp_counter", "abis", "quantiseq", "xcell")
BUILTIN = tuple(
    f"{x}:builtin" for x in ("xcell", "epic", "cibersort", "cibersortx", "quantiseq", "mcp_counter")
)
SUBSETS = [
    *("naive_b", "memory_b", "naive_cd4_t", "memory_cd4_t", "regulatory_t"),
    *("naive_cd8_t", "memory_cd8_t", "myeloid_dendritic"),
]
RARE_TYPES = ("plasma", "gamma_delta_t", "plasmacytoid_dendritic", "eosinophil", "mast")
MONOCYTIC_TYPES = ["monocyte", "macrophage", "myeloid_dendritic"]
DISJOINT_TYPES = (
    *(*SIX_TYPES, *RARE_TYPES, "macrophage", "myeloid_dendritic"),
    *("fibroblast", "endothelial", "other"),
)
SORTED_CELLS = "purified/linsley_gse60424"
NORMAL_TISSUES = "background/hpa_tissues"
CONTENT_FACTORS = 1.25 ** np.arange(-4, 5)

Frames = Mapping[str, pd.DataFrame]


def compute_accuracy(estimates: Frames, truths: Frames) -> pd.DataFrame:
    """Return each cohort's mean Pearson correlation and RMSE over the six types."""
    rows = {}
    for name, estimate in estimates.items():
        truth = truths[name].filter(SIX_TYPES)
        estimate = estimate.reindex_like(truth)
        rmse = (
            np.nan if name in RELATIVE_TRUTH else (((estimate - truth) ** 2).mean() ** 0.5).mean()
        )
        rows[name] = {"pearson": estimate.corrwith(truth).fillna(0).mean(), "rmse": rmse}
    return pd.DataFrame(rows).T


def compute_interval_metrics(
    estimates: Mapping[str, mixtruth.Estimate], truths: Frames
) -> pd.DataFrame:
    """Return accuracy, mean interval coverage and width, and the share of flagged samples."""
    rows = {}
    for name, estimate in estimates.items():
        truth = truths[name].filter(SIX_TYPES)
        low, high = (
            estimate.details.reindex(truth.index, columns=truth.columns + end).to_numpy(float)
            for end in ("_low", "_high")
        )
        measured = truth.to_numpy()
        is_covered = ((low <= measured) & (measured <= high))[~np.isnan(measured + low)]
        rows[name] = (
            is_covered.mean(),
            np.nanmean(high - low),
            len(estimate.flags) / len(estimate.values),
        )
    values = {name: estimate.values for name, estimate in estimates.items()}
    return compute_accuracy(values, truths).join(
        pd.DataFrame(rows, ["coverage", "width", "flagged"]).T
    )


def cross_validate_mrna_content(estimates: Frames, truths: Frames) -> Frames:
    """Return the six types with the mRNA contents that minimise the other studies' RMSE."""

    def rescale_fractions(
        values: pd.DataFrame, monocytic: float, neutrophil: float
    ) -> pd.DataFrame:
        cells = values[list(DISJOINT_TYPES)].fillna(0)
        cells[MONOCYTIC_TYPES] /= monocytic
        cells["neutrophil"] /= neutrophil
        return cells[list(SIX_TYPES)].div(cells.sum(axis=1), axis=0)

    candidates = [
        {name: rescale_fractions(values, *factors) for name, values in estimates.items()}
        for factors in product(CONTENT_FACTORS, repeat=2)
    ]
    errors = pd.DataFrame([compute_accuracy(x, truths)["rmse"] for x in candidates])
    selected = {}
    for name in estimates:
        others = [other for other in estimates if STUDIES[other] != STUDIES[name]]
        selected[name] = candidates[errors[others].mean(axis=1).fillna(np.inf).argmin()][name]
    return selected


def transform_arcsine(fractions: np.ndarray) -> np.ndarray:
    """The scale on which the model's intervals are symmetric."""
    return np.arcsin(np.sqrt(fractions.clip(0, 1)))


def cross_validate_coverage(
    estimates: Mapping[str, mixtruth.Estimate], truths: Frames
) -> pd.DataFrame:
    """Return interval coverage as shipped, and with the width fitted on the other studies."""
    ratios_by_study = {}
    for name, estimate in estimates.items():
        if name in RELATIVE_TRUTH:
            continue
        truth = truths[name].filter(estimate.values.dropna(axis=1).columns)
        centre = transform_arcsine(estimate.values.reindex_like(truth).to_numpy())
        low, high = (
            transform_arcsine(estimate.details.loc[truth.index, truth.columns + end].to_numpy())
            for end in ("_low", "_high")
        )
        ratios = np.abs(transform_arcsine(truth.to_numpy()) - centre) / np.maximum(
            high - centre, centre - low
        )
        ratios_by_study.setdefault(STUDIES.get(name, name), []).extend(ratios[~np.isnan(ratios)])

    rows = {}
    for study, ratios in ratios_by_study.items():
        others = [np.array(ratios_by_study[other]) for other in ratios_by_study if other != study]
        factors = np.linspace(0.3, 3, 271)
        covered = np.mean([(other[:, None] <= factors).mean(axis=0) for other in others], axis=0)
        factor = factors[np.abs(covered - 0.9).argmin()]
        rows[study] = (
            len(ratios),
            np.mean(np.array(ratios) <= 1),
            np.mean(ratios <= factor),
            factor,
        )
    return pd.DataFrame(rows, ["measurements", "as shipped", "left out", "factor"]).T


def iterate_degraded_inputs(values: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield degraded variants of the TPM table `values`, each with its description."""
    lengths = mixtruth.get_gene_lengths(values.index).fillna(2000)
    yield "intact", values
    yield "counts taken for TPM", values.mul(lengths / 1000, axis=0)
    yield "TPM taken for counts", values.div(lengths / 1000, axis=0)
    yield "genes over 10 TPM", values[values.mean(axis=1) > 10]
    for share in (0.5, 0.25, 0.1):
        yield f"{share:.0%} of the genes", values.sample(frac=share, random_state=0)
    for share in (0.2, 0.5):
        retained = values.sample(frac=1 - share, random_state=0)
        yield f"{share:.0%} of the genes as zeros", retained.reindex(values.index, fill_value=0)
    reads = values.mul(lengths, axis=0)
    for depth in (1_000_000, 100_000, 20_000):
        counts = 0 * reads + np.random.default_rng(0).poisson(depth * reads / reads.sum())
        yield f"{depth:,} reads", counts.div(lengths, axis=0) * 1000


def deconvolve_cohorts(
    cohorts: Mapping[str, Cohort], variant: str, predictions: Predictions, **options: Any
) -> dict[str, mixtruth.Estimate]:
    """Run the model on each of `cohorts`, and add its values to `predictions` under `variant`."""
    estimates = {
        name: mixtruth.deconvolve(cohort.values, **cohort.input_options | options)
        for name, cohort in cohorts.items()
    }
    predictions |= {(variant, name): estimate.values for name, estimate in estimates.items()}
    return estimates


def evaluate_robustness(cohorts: Mapping[str, Cohort], predictions: Predictions) -> pd.DataFrame:
    results: dict[str, dict[str, mixtruth.Estimate]] = {}
    for name in sorted(set(cohorts) & {"cmipb2020_pbmc", "hoek_pbmc", "monaco_pbmc"}):
        for degradation, values in iterate_degraded_inputs(cohorts[name].values):
            degraded = {name: Cohort(values, {"unit": "tpm", "scale": "linear"})}
            estimates = deconvolve_cohorts(degraded, degradation, predictions)
            results.setdefault(degradation, {}).update(estimates)
    truths = {name: cohort.truth for name, cohort in cohorts.items()}
    return pd.DataFrame(
        {key: compute_interval_metrics(x, truths).mean() for key, x in results.items()}
    ).T


def train_on_one_study(workspace: mixtruth.Workspace, data: Path) -> mixtruth.Trained:
    """Return the model that `mixtruth train` fits to one study of six sorted types."""
    files = (data / SORTED_CELLS / name for name in ("expression.parquet", "samples.tsv"))
    return workspace.train("linsley", *files, methods=["mixtruth"], replace=True)


def count_flags(
    data: Path | None,
    cohorts: Mapping[str, Cohort],
    estimates: Mapping[str, mixtruth.Estimate],
    predictions: Predictions,
) -> pd.DataFrame:
    rng, shuffled = np.random.default_rng(0), {}
    for name, (values, options, _) in cohorts.items():
        unit = "intensity" if options["platform"] == "array" else "tpm"
        values = values.set_axis(rng.permutation(values.index))
        shuffled[name] = Cohort(values, options | {"unit": unit})
    groups = {
        "cohorts": estimates,
        "the same, genes shuffled": deconvolve_cohorts(shuffled, "genes shuffled", predictions),
    }
    if data:
        values = pd.read_parquet(data / NORMAL_TISSUES / "expression.parquet").set_index("gene")
        tissues = {"tissues": Cohort(values, {"unit": "tpm"})}
        normal = deconvolve_cohorts(tissues, "As shipped", predictions)
        groups[f"normal tissues ({', '.join(normal['tissues'].flags.index)})"] = normal
    counts = {
        title: np.sum([(len(x.values), len(x.flags)) for x in group.values()], axis=0)
        for title, group in groups.items()
    }
    return pd.DataFrame(counts, ["samples", "flagged"]).T


def iterate_tables(
    workspace: mixtruth.Workspace, data: Path | None, names: Sequence[str], predictions: Predictions
) -> Iterator[tuple[str, pd.DataFrame]]:
    if data:
        scored = add_cohorts(workspace, data / "cohorts", [x for x in names if x in STUDIES])
        cohorts = {name: read_cohort(data, name) for name in names}
    else:
        scored = workspace.fetch_dataset(*names)
        cohorts = {name: load_cohort(workspace, name) for name in names}
    columns = ["pearson", "pearson_low", "pearson_high", "rmse", "bayes_factor"]
    for title, other_methods, types in (
        ("Beside published references", PUBLISHED, SIX_TYPES),
        ("Beside built-in references", BUILTIN, SIX_TYPES),
        ("Subsets", (*BUILTIN, "xcell", "abis"), SUBSETS),
    ):
        benchmark = workspace.benchmark(scored, ["mixtruth", *other_methods], types=types)
        yield title, benchmark.leaderboard.set_index("entrant")[columns]

    truths = {name: cohort.truth for name, cohort in cohorts.items()}
    estimates = deconvolve_cohorts(cohorts, "As shipped", predictions)
    values = {name: estimates[name].values for name in scored}
    by_type = pd.DataFrame({name: values[name].corrwith(truths[name]) for name in scored})
    yield "Pearson by type", by_type.filter([*SIX_TYPES, *SUBSETS, *RARE_TYPES], axis=0)
    rescaled = cross_validate_mrna_content(values, truths)
    predictions |= {("mRNA content from the other studies", k): x for k, x in rescaled.items()}
    tables = {
        "As shipped": compute_accuracy(values, truths),
        "mRNA content from the other studies": compute_accuracy(rescaled, truths),
        "Coverage of the 90% intervals": cross_validate_coverage(estimates, truths),
    }
    if data:
        absolute = {name: cohorts[name] for name in scored if name not in RELATIVE_TRUTH}
        title, reference = "Trained on one study", train_on_one_study(workspace, data)["mixtruth"]
        retrained = deconvolve_cohorts(absolute, title, predictions, reference=reference)
        tables[title] = compute_interval_metrics(retrained, truths)
    for title, table in tables.items():
        yield title, pd.concat([table, table.mean().to_frame("mean").T])
    yield "Damaged input", evaluate_robustness(cohorts, predictions)
    yield "Flags", count_flags(data, cohorts, estimates, predictions)


def list_public_paths(names: Sequence[str]) -> list[str]:
    return [*(f"cohorts/{name}" for name in names), SORTED_CELLS, NORMAL_TISSUES]


def main(argv: Sequence[str] | None = None) -> dict[str, pd.DataFrame]:
    parser = build_parser(__doc__, list_public_paths([*STUDIES, *ADDITIONAL_COHORTS]))
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--cohort", action="append", help="default: all")
    arguments = parser.parse_args(argv)
    names = arguments.cohort or [*STUDIES, *(ADDITIONAL_COHORTS if arguments.data else ())]
    if arguments.data:
        require_paths(arguments.data, list_public_paths(names), extra_files=["SOURCE.json"])

    workspace, results, predictions = mixtruth.Workspace(arguments.workspace), {}, {}
    for title, table in iterate_tables(workspace, arguments.data, names, predictions):
        print(title, table.round(3).to_string(), sep="\n", end="\n\n", flush=True)
        results[title] = table
    record_tables(workspace, "model cohorts", results, {"cohorts": names}, predictions)
    return results


if __name__ == "__main__":
    main()
