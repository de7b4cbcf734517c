"""The cellular landscape of tumours, after Aran, Hu and Butte (2017).

190 TCGA tumours of seven types are scored together. The study gives each cancer type's mean
scores, a t-SNE map of the tumours by their scores, and the microenvironment score against purity
estimated from DNA. Two melanoma cohorts, scored on their own, are split by response to therapy.

Without --data, the tumours are simulated from the built-in profiles, with one cancer cell line per
group, and there are no melanomas. That shows the analysis, not the landscape of real tumours.
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths

SUMMARY_SCORES = ["ImmuneScore", "StromaScore", "MicroenvironmentScore"]
MELANOMAS = ("gide_melanoma", "hugo_melanoma")
PUBLIC_SETS = [
    *(f"tumours/{name}" for name in ("tcga_six_types", *MELANOMAS)),
    "cohorts/tcga_colorectal",
]
TUMOURS_PER_LINE = 24


def read_tcga(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return normalised counts, and each tumour's group, purity and leukocyte fraction."""
    six_types, colorectal = data / "tumours/tcga_six_types", data / "cohorts/tcga_colorectal"
    logs, counts = (
        pd.read_parquet(directory / "expression.parquet").set_index("gene")
        for directory in (six_types, colorectal)
    )
    measured = pd.read_csv(colorectal / "truth.tsv", sep="\t")
    measured = measured.pivot(index="sample", columns="cell_type", values="fraction")
    measured = measured.rename(columns={"cancer": "purity", "leukocyte": "leukocyte_fraction"})
    samples = pd.read_csv(six_types / "samples.tsv", sep="\t", index_col="sample")
    additional_samples = counts.columns.difference(logs.columns)
    samples = pd.concat([samples, measured.reindex(additional_samples).assign(group="COADREAD")])
    return (np.exp2(logs) - 1).join(counts[additional_samples], how="inner")[samples.index], samples


def simulate_tumours(workspace: mixtruth.Workspace, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return TPM, and each tumour's cell line, purity and leukocyte fraction."""
    builtin = workspace.get_profiles("builtin").samples
    count = TUMOURS_PER_LINE * int((builtin["cell_type"] == "cancer").sum())
    mixtures = workspace.simulate(
        "landscape_mixtures", design="biological", n=count, seed=seed, replace=True
    )
    lines = workspace.sql(
        "SELECT sample, profile_sample FROM mixtures WHERE dataset = ? AND cell_type = 'cancer'",
        [mixtures.name],
    ).set_index("sample")["profile_sample"]
    fractions = mixtures.truth.fractions
    samples = pd.DataFrame(
        {"purity": fractions["cancer"], "leukocyte_fraction": fractions["leukocyte"]}
    )
    return mixtures.expression(), samples.assign(group=lines.str.removeprefix("cancer/"))


def render_landscape(means: pd.DataFrame, tumours: pd.DataFrame) -> bytes:
    figure = Figure(figsize=(14, 9), layout="constrained")
    axes = figure.subplot_mosaic([["means", "means"], ["map", "purity"]])
    image = axes["means"].imshow(means / means.max().clip(lower=1e-9), cmap="Reds", aspect="auto")
    axes["means"].set_xticks(range(means.shape[1]), means.columns, rotation=90, fontsize=8)
    axes["means"].set_yticks(range(len(means)), means.index)
    figure.colorbar(image, label="Mean score, over the highest")
    for group, rows in tumours.groupby("group"):
        axes["map"].scatter(rows["tsne_1"], rows["tsne_2"], s=16, label=group)
        axes["purity"].scatter(rows["MicroenvironmentScore"], rows["purity"], s=16)
    axes["map"].set(title="t-SNE of the scores", xticks=[], yticks=[])
    axes["map"].legend()
    axes["purity"].set(xlabel="Microenvironment score", ylabel="Purity from DNA")
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def main(argv: Sequence[str] | None = None) -> dict[str, float]:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="the directory of public data")
    parser.add_argument("--workspace")
    parser.add_argument("--reference", default="published")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_SETS)

    workspace = mixtruth.Workspace(arguments.workspace)
    xcell = {"method": "xcell", "reference": arguments.reference, "level": "native"}
    if arguments.data:
        name, unit, (expression, samples) = "landscape_tcga", "counts", read_tcga(arguments.data)
    else:
        name, unit = "landscape_simulated", "tpm"
        expression, samples = simulate_tumours(workspace, arguments.seed)
    workspace.add_dataset(name, expression, unit=unit, scale="linear", replace=True)
    estimates = [workspace.deconvolve(workspace.get_dataset(name).expression, save=name, **xcell)]
    scores = estimates[0].values
    by_type = scores.drop(columns=SUMMARY_SCORES).dropna(axis=1)
    means = by_type.groupby(samples["group"]).mean()
    with threadpool_limits(1):  # OpenMP threads stall each other on a busy machine
        embedding = TSNE(random_state=arguments.seed).fit_transform(np.sqrt(by_type))
    tumours = samples.join(scores).assign(tsne_1=embedding[:, 0], tsne_2=embedding[:, 1])

    classifier = KNeighborsClassifier(5)
    accuracies = cross_val_score(
        classifier, embedding, tumours["group"].to_numpy(str), cv=LeaveOneOut()
    )
    purity = tumours.groupby("group")[["MicroenvironmentScore", "purity"]].apply(
        lambda rows: rows.corr("spearman").iloc[0, 1]
    )
    metrics = {
        "purity_spearman": tumours["MicroenvironmentScore"].corr(tumours["purity"], "spearman"),
        "purity_spearman_within_types": purity.mean(),
        "leukocyte_spearman": tumours["ImmuneScore"].corr(
            tumours["leukocyte_fraction"], "spearman"
        ),
        "neighbours_give_cancer_type": accuracies.mean(),
    }

    responses = {}
    for name in MELANOMAS if arguments.data else ():
        directory = arguments.data / "tumours" / name
        groups = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample")["group"]
        expression = directory / "expression.parquet"
        estimates.append(workspace.deconvolve(expression, unit="tpm", save=name, **xcell))
        responses[name] = estimates[-1].values.groupby(groups).mean()
    group_means = pd.concat({"tumours": means, **responses}, names=["cohort", "group"])
    long_means = group_means.rename_axis(columns="cell_type").stack().dropna()
    tumour_columns = ["group", "purity", "leukocyte_fraction", "tsne_1", "tsne_2", *SUMMARY_SCORES]

    workspace.record_study(
        "xcell landscape",
        parameters={
            "reference": arguments.reference,
            "seed": arguments.seed,
            "simulated": not arguments.data,
        },
        metrics=metrics,
        runs=estimates,
        tables={
            "xcell_landscape_tumours": tumours[tumour_columns].rename_axis("sample"),
            "xcell_landscape_means": long_means.to_frame("score"),
        },
        files={"landscape.png": render_landscape(means, tumours)},
    )
    overview = tumours.groupby("group")[SUMMARY_SCORES].mean().assign(purity_spearman=purity)
    by_response = [
        table[SUMMARY_SCORES].add_prefix(f"{name}: ", axis=0) for name, table in responses.items()
    ]
    for table in (overview, *by_response, pd.Series(metrics)):
        print(table.round(3).to_string(), end="\n\n")
    return metrics


if __name__ == "__main__":
    main()
