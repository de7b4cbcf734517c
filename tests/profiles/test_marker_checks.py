import json

import pandas as pd
import pytest

from mixtruth.core.conversion import convert_expression
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.profiles.marker_checks import check_profiles

PUBLISHED_LABELS = {"CD4 Effector Memory": "memory_cd4_t", "CD8 Effector Memory": "memory_cd8_t"}


@pytest.fixture(scope="module")
def studies(shared):
    """The public sets whose columns are single samples."""
    profile_sets = {}
    for directory in sorted((shared / "data/purified").iterdir()):
        metadata = json.loads((directory / "SOURCE.json").read_text(encoding="utf-8"))
        if metadata["level"] != "sample":
            continue
        values = pd.read_parquet(directory / "expression.parquet").set_index("gene")
        samples = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample").loc[
            list(values)
        ]
        samples["ambiguous"] = samples["cell_type"] == "ambiguous"
        samples.loc[samples["ambiguous"], "cell_type"] = samples["source_label"].map(
            PUBLISHED_LABELS
        )
        expression = Expression.from_frame(
            values,
            "array" if metadata["platform"] == "array" else "rnaseq",
            metadata["unit"].replace("tags_per_million", "tpm"),
            scale="log2" if metadata["log2"] else "linear",
        )
        profile_sets[directory.name] = Profiles(directory.name, expression, samples)
    return profile_sets


def test_flags_ambiguous_samples_and_few_others(studies):
    report = pd.concat(check_profiles(study).join(study.samples) for study in studies.values())
    flagged, others = report["flag"].notna(), report["checked"] & ~report["ambiguous"]
    assert flagged[report["ambiguous"]].tolist() == [True] * 6
    assert others.sum() > 280 and flagged[others].mean() < 0.05


def test_flags_every_lineage_swap(studies):
    study = studies["linsley_gse60424"]
    for label in [*study.samples["cell_type"].unique(), "fibroblast", "endothelial"]:
        relabelled = Profiles("", study.expression, study.samples.assign(cell_type=label))
        assert check_profiles(relabelled)["flag"][study.samples["cell_type"] != label].notna().all()


def test_flags_25_percent_contamination(studies):
    study = studies["linsley_gse60424"]
    tpm = (
        convert_expression(study.expression, "linear")
        .to_frame()
        .T.groupby(study.samples["cell_type"])
        .mean()
    )
    mixtures = pd.DataFrame({t: 0.75 * tpm.loc["b"] + 0.25 * tpm.loc[t] for t in tpm.index})
    samples = pd.DataFrame({"cell_type": "b"}, mixtures.columns)
    report = check_profiles(Profiles("", Expression.from_frame(mixtures, "rnaseq", "tpm"), samples))
    assert report["flag"].dropna().str.startswith("contaminated").all()
    assert list(report.index[report["flag"].isna()]) == ["b"]


def test_skips_gene_panels_and_types_without_markers(studies):
    study = studies["hoek_gse64655"]
    panel = Expression.from_frame(study.expression.to_frame().iloc[:800], "rnaseq", "counts")
    custom = study.samples.assign(cell_type="my_cells")
    for profiles in (Profiles("", panel, study.samples), Profiles("", study.expression, custom)):
        assert not check_profiles(profiles).any(axis=None)
