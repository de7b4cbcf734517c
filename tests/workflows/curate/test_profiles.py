import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.notes import find_note
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import raises_code
from tests.geo import examples

SEQUENCING = "Expression profiling by high throughput sequencing"
SUPPLEMENTARY = "ftp://ftp.ncbi.nlm.nih.gov/geo/{}/suppl/{}"


@pytest.fixture(scope="module")
def expression():
    """Expression of the example series: monocytes, B cells, and one uncurated sample."""
    builtin = load_builtin_profiles()
    first_samples = builtin.samples.reset_index(drop=True).drop_duplicates("cell_type")
    columns = [
        first_samples.index[first_samples["cell_type"] == t][0]
        for t in ("monocyte", "naive_b", "nk")
    ]
    return builtin.expression.to_frame().iloc[:, columns].set_axis(list(examples.SAMPLES), axis=1)


def to_gzipped_tsv(frame, **options):
    return gzip.compress(frame.to_csv(sep="\t", **options).encode(), 1)


def add_rnaseq(ncbi, files=(), get_extra_lines=lambda gsm: []):
    ncbi.add_series("GSE1", kind=SEQUENCING, files=files)
    ncbi.files["GSE1 gsm"] = examples.make_samples_soft(
        kind="SRA", get_extra_lines=get_extra_lines
    ).encode()


def summarise_samples(profiles):
    samples = profiles.samples.reindex(columns=["cell_type", "donor", "flag"])
    return samples.astype(object).fillna("").to_dict("split")


EXPECTED = {
    "index": ["GSM1", "GSM2"],
    "columns": ["cell_type", "donor", "flag"],
    "data": [["monocyte", "7", ""], ["naive_b", "8", ""]],
}


def test_gse20986_yields_twelve_endothelial_profiles(workspace, shared):
    matrix = shared / "geo/files/matrix/GSE20986_series_matrix.txt.gz"
    workspace.curate_scan(matrix)
    platform = shared / "geo/files/platform/GPL570_entrez.tsv.gz"
    profiles = workspace.curate_profiles("GSE20986", matrix, probes=platform)
    assert list(profiles.samples["cell_type"]) == ["endothelial"] * 12
    assert "flag" not in profiles.samples
    assert (profiles.expression.platform, profiles.expression.scale) == ("array", "log2")


def test_an_array_series_is_downloaded_with_its_platform(ncbi, workspace, expression):
    probes = pd.Index([f"{n}_at" for n in range(len(expression))], name="ID")
    rows = np.log2(expression + 20).set_axis(probes).to_csv(sep="\t", header=False)
    ncbi.add_series("GSE1")
    matrix = examples.make_series_matrix(rows).encode()
    ncbi.files["GSE1-GPL1_series_matrix.txt.gz"] = gzip.compress(matrix, 1)
    ncbi.files["GPL1.annot.gz"] = to_gzipped_tsv(
        pd.DataFrame({"Gene symbol": expression.index}, probes)
    )
    workspace.curate_scan("GSE1")
    assert summarise_samples(workspace.curate_profiles("gse1")) == EXPECTED


def test_prefers_ncbi_counts(ncbi, workspace, shared):
    counts = shared / "geo/files/ncbi_counts/GSE63966_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    ncbi.files[counts.name] = counts.read_bytes()
    workspace.curate_scan(shared / "geo/files/soft/GSE63966_family.soft.gz")
    workspace.curate_decide({"GSE63966": "reject"})
    with raises_code("no_curated_samples", 16):
        workspace.curate_profiles("GSE63966")
    workspace.curate_decide({"GSM1561390": "epithelial", "GSM1561391": "nk"})
    profiles = workspace.curate_profiles("GSE63966")
    assert profiles.expression.unit == "counts" and "ACTB" in profiles.expression.genes
    assert list(profiles.samples["flag"].notna()) == [False, True]


def test_supplementary_tables_are_matched_by_title(ncbi, workspace, expression):
    names = ["other_tpm.tsv.gz", "tpm_missing.tsv.gz", "values_TPM.tsv.gz", "reads.bam"]
    add_rnaseq(ncbi, [SUPPLEMENTARY.format("series/GSEnnn/GSE1", name) for name in names])
    ncbi.files["other_tpm.tsv.gz"] = to_gzipped_tsv(expression.set_axis(["p", "q", "r"], axis=1))
    workspace.curate_scan("GSE1")
    with raises_code(
        "no_usable_expression", "NCBI's counts", "other_tpm.tsv.gz", "'p'", "reads.bam"
    ):
        workspace.curate_profiles("GSE1")
    titled = expression.set_axis(["mono.1", "B & 2", "whole 3"], axis=1)
    ncbi.files["values_TPM.tsv.gz"] = to_gzipped_tsv(titled.iloc[:, ::-1])
    profiles = workspace.curate_profiles("GSE1")
    assert profiles.samples["cell_type"].to_dict() == {"GSM1": "monocyte", "GSM2": "naive_b"}
    actual = profiles.expression.to_frame().loc["CD14"]
    assert actual.to_dict() == pytest.approx(expression.loc["CD14"][:2].to_dict())


@pytest.mark.parametrize("heading", ["TPM", "lib{}.bam"])
def test_downloads_one_file_per_sample(ncbi, workspace, expression, heading):
    def add_sample_file(gsm):
        url = SUPPLEMENTARY.format(f"samples/GSMnnn/{gsm}", f"{gsm}_tpm.txt.gz")
        ncbi.files[f"{gsm}_tpm.txt.gz"] = to_gzipped_tsv(
            expression[gsm].rename(heading.format(gsm[3:])).rename_axis("gene")
        )
        return [f"!Sample_supplementary_file_1 = {url}"]

    add_rnaseq(ncbi, get_extra_lines=add_sample_file)
    workspace.curate_scan("GSE1")
    assert summarise_samples(workspace.curate_profiles("GSE1")) == EXPECTED
    assert not ncbi.get_requests("GSM3_tpm.txt.gz")


@pytest.mark.parametrize("program", ["quant.sf", "abundance.tsv"])
def test_transcripts_are_summed_to_genes(workspace, shared, tmp_path, program):
    [example] = (shared / "data/genes/examples").rglob(f"*{program}*")
    (tmp_path / "runs/GSM1").mkdir(parents=True)
    shutil.copy(example, tmp_path / "runs/GSM1" / (program + ".gz" * (example.suffix == ".gz")))
    workspace.curate_scan(examples.make_table())
    profiles = workspace.curate_profiles("GSE1", tmp_path / "runs", check=False)
    make_table = pd.read_csv(example, sep="\t", index_col=0).rename(columns=str.lower)
    expected = make_table["tpm"][
        get_gene_annotation("human").to_symbols(make_table.index) == "GAPDH"
    ]
    assert len(expected) > 1
    assert profiles.expression.to_frame().loc["GAPDH", "GSM1"] == pytest.approx(expected.sum())
    assert "'GSM2'" in find_note(profiles.expression.notes, "samples_without_column")


def test_mislabelled_sample_is_flagged_and_not_mixed(workspace, expression):
    workspace.curate_scan(examples.make_table())
    workspace.curate_decide({"GSM3": "neutrophil"})
    assert (
        "has the markers of nk"
        in workspace.curate_profiles("GSE1", expression, unit="tpm").samples["flag"].iloc[2]
    )
    mixed = workspace.simulate("mixed", profiles=["GSE1"], n=4)
    assert set(mixed.fractions.columns) == {"monocyte", "naive_b"}


def test_rejects_unscanned_unmatched_and_multi_platform_input(workspace, expression):
    workspace.curate_scan(examples.make_table().assign(gpl=["GPL1", "GPL2", "GPL2"]))
    for (code, named_value), arguments in {
        ("series_not_scanned", "GSE2"): ("GSE2", expression),
        ("no_matching_samples", "'p'"): ("GSE1", expression.set_axis(["p", "q", "r"], axis=1)),
        ("multiple_platforms", "--gpl GPL1"): ("GSE1", expression),
    }.items():
        with raises_code(code, named_value):
            workspace.curate_profiles(*arguments, unit="tpm")
    assert workspace.curate_profiles("GSE1", expression, gpl="gpl2", unit="tpm").name == "GSE1-GPL2"


def test_species_option_is_accepted_and_validated(workspace, expression, cli, tmp_path):
    workspace.curate_scan(examples.make_table())
    assert workspace.curate_profiles("GSE1", expression, unit="tpm").expression.species == "human"
    expression.to_csv(tmp_path / "tpm.csv")
    arguments = ["GSE1", tmp_path / "tpm.csv", "--name", "declared", "--workspace", workspace.path]
    assert cli("curate", "profiles", *arguments, "--unit", "tpm", "--species", "Human").code == 0
    with raises_code("unknown_species", "yeast"):
        workspace.curate_profiles("GSE1", expression, species="yeast")


def test_matrix_without_values_lists_supplementary_files(workspace, shared):
    matrix = shared / "geo/files/matrix/GSE60424_series_matrix.txt.gz"
    workspace.curate_scan(matrix)
    with raises_code("geo_without_values", "_normalized_counts.txt.gz"):
        workspace.curate_profiles("GSE60424", matrix)


def test_later_decision_updates_stored_profile_flags(workspace, expression):
    workspace.curate_scan(examples.make_table())
    workspace.curate_profiles("GSE1", expression, unit="tpm")

    def list_unflagged_after(decisions):
        workspace.curate_decide(decisions)
        return list(workspace.sql("FROM profiles WHERE flag IS NULL ORDER BY sample")["sample"])

    assert list_unflagged_after({"GSM1": "reject", "GSM2": "accept"}) == ["GSM2"]
    assert list_unflagged_after({"GSM1": "undo", "GSM2": "memory_b"}) == ["GSM1"]
