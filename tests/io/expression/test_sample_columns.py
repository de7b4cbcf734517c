import numpy as np
import pandas as pd
import pytest

from mixtruth.core.notes import find_note
from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.expression.reader import read_expression
from tests.io.generated import generate_tpm

TPM = generate_tpm().round(3)
RNG = np.random.default_rng(0)
PROBABILITIES = RNG.random(len(TPM)).round(4)
STARTS = RNG.integers(10_000, 200_000_000, len(TPM))
CHROMOSOMES = ["1", "2", "17"] * 99 + ["X", "Y", "MT"]


def assert_reads_only_samples(columns, tmp_path):
    table = TPM.assign(**columns)
    table.to_csv(tmp_path / "table.csv")
    for source in (table, tmp_path / "table.csv"):
        pd.testing.assert_frame_equal(
            read_matrix(source), TPM, check_index_type=False, check_column_type=False,
            check_names=False,
        )  # fmt: skip


@pytest.mark.parametrize(
    "headings",
    [
        ("gene_chr", "gene_start", "gene_end"),
        ("Chromosome/scaffold name", "Gene start (bp)", "Gene end (bp)"),
        ("chromosome_name", "start_position", "end_position"),
        ("chrom", "txStart", "txEnd"),
        ("chrom", "chromStart", "chromEnd"),
        ("Contig", "Start", "Stop"),
        ("seqid", "from", "to"),
    ],
)
def test_coordinates_are_not_samples(headings, tmp_path):
    assert_reads_only_samples(
        dict(zip(headings, [CHROMOSOMES, STARTS, STARTS + 900], strict=True)), tmp_path
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"Control_mean": 5.0, "Case_mean": 6.0, "Case_vs_Control_FDR": PROBABILITIES},
        {"meanTumour": 5.0, "sdTumour": 1.0, "FDR.tumour": PROBABILITIES},
        {"Avg WT": 5.0, "SEM WT": 1.0, "FC": 2.0, "p": PROBABILITIES},
        {"q-value (KO)": PROBABILITIES, "KO.vs.WT": 1.5, "LR": 3.0},
        {"logFC": 1.0, "logCPM": 4.0, "F": 3.0, "PValue": PROBABILITIES},
        {"Detection-S1": PROBABILITIES, "Detection-S2": PROBABILITIES},
        {"log2Ratio(A/B)": 1.0, "test_stat": 2.0, "Total counts": 9.0, "IQR": 1.0},
        {"Transcript length (including UTRs and CDS)": 900, "Exonic.gene.sizes": 800, "width": 7},
        {"NCBI gene (formerly Entrezgene) ID": 925, "OMIM": 186910, "Version": 3},
        {"Avg Count": 9.0, "StdDev of Counts": 3.3, "% Samples above Threshold": 100},
        {"treated": RNG.normal(size=len(TPM))},
        {"mean_1": TPM.iloc[:, :2].mean(axis=1).round(2), "mean_2": TPM.iloc[:, 2:].mean(axis=1)},
        {"S1.BEAD_STDERR": 9.0, "S1.Avg_NBEADS": 20},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_statistics_are_not_samples(columns, tmp_path):
    assert_reads_only_samples(columns, tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["Pt1_SD", "Pt2_PD", "Pt3_CR", "Pt4_SD"],
        ["FDR_1", "FDR_2", "P1", "Q2"],
        ["B_mean", "T_mean", "NK_mean", "Mono_mean"],
        ["start", "week1", "week2", "end"],
        ["VS1", "VS2", "Pt_VS_1", "Pt_VS_2"],
        ["LR", "HR", "MR", "NR"],
        ["median_nerve_1", "median_nerve_2", "sural_1", "sural_2"],
        ["FC1", "Max", "10min", "SE_2"],
    ],
)
def test_samples_that_resemble_statistics_are_kept(names):
    assert list(read_matrix(TPM.set_axis(names, axis=1))) == names


@pytest.mark.parametrize("template", ["{sample}.{measure}", "{measure}-{sample}"])
def test_genomestudio_export_gives_signal_columns(template):
    measures = {"MIN_Signal": 0.5, "AVG_Signal": 1, "Detection Pval": 0, "NARRAYS": 0}
    table = pd.DataFrame(
        {
            template.format(sample=sample, measure=measure): (TPM[sample] + 80) * factor
            for sample in TPM
            for measure, factor in measures.items()
        }
    )
    expression = read_expression(table)
    assert (list(expression.samples), expression.platform) == (list(TPM), "array")
    np.testing.assert_allclose(expression.to_frame(), TPM + 80)
    assert "NARRAYS" in find_note(expression.notes, "derived_columns_ignored")
