import gzip
import shutil

import pandas as pd
import pytest

from mixtruth.core.notes import find_note
from mixtruth.io.expression.reader import read_expression
from tests.assertions import raises_code


def write_tsv(path, *rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    ("example", "name", "column", "transcripts", "mapped_fraction"),
    [
        ("salmon_SAMEA103885102.quant.sf.gz", "quant.sf.gz", "TPM", "ensembl", 0.991),
        ("kallisto_ERR188021.abundance.tsv.gz", "abundance.tsv.gz", "tpm", "refseq", 0.896),
    ],
)
def test_sums_transcripts_to_genes_in_directory(
    shared, tmp_path, example, name, column, transcripts, mapped_fraction
):
    source = shared / "data/genes/examples" / example
    for sample in ("001", "NA"):
        (tmp_path / sample).mkdir()
        shutil.copy(source, tmp_path / sample / name)
    expression = read_expression(tmp_path)
    assert (expression.unit, expression.samples.tolist()) == ("tpm", ["001", "NA"])

    table = pd.read_csv(source, sep="\t", index_col=0)
    genes = pd.read_csv(shared / f"data/genes/{transcripts}_tx2gene.tsv.gz", sep="\t", index_col=0)
    expected = table[column].groupby(table.index.str.split(".").str[0].map(genes.symbol)).sum()
    actual = expression.to_frame().loc[expected.index, "NA"]
    assert actual.to_numpy() == pytest.approx(expected.to_numpy())
    assert actual.sum() / 1e6 == pytest.approx(mapped_fraction, abs=0.001)


def test_reads_quantifier_file_as_one_sample(tmp_path):
    header = ["gene_id", "transcript_id(s)", "length", "expected_count", "TPM", "FPKM"]
    path = write_tsv(tmp_path / "a.genes.results", header, ["CD8A", "t1,t2", 900, 5, 70.5, 60])
    assert read_expression(path).to_frame().to_dict() == {"a": {"CD8A": 70.5}}


def test_reads_feature_counts(tmp_path):
    path = write_tsv(
        tmp_path / "counts.txt",
        ['# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"'],
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", "bam/a.bam"],
        ["ENSG00000153563.15", "2;2", "10;90", "50;99", "-;-", 3634, 12],
        ["ENSG00000010610.9", 12, 10, 50, "+", 3000, 7],
    )
    expression = read_expression(path)
    assert expression.unit == "counts"
    assert expression.to_frame().to_dict() == {"bam/a.bam": {"CD8A": 12, "CD4": 7}}


def test_reads_htseq_file_and_directory(tmp_path):
    first = write_tsv(tmp_path / "a.counts", ["CD8A", 5], ["CD4", 0], ["__no_feature", 900])
    (tmp_path / "b.counts.gz").write_bytes(gzip.compress(b"CD4\t2\nCD8A\t1\n__no_feature\t9\n"))
    assert read_expression(first).to_frame().to_dict() == {"a": {"CD8A": 5, "CD4": 0}}
    assert read_expression(tmp_path).to_frame().to_dict("list") == {"a": [5, 0], "b": [1, 2]}
    write_tsv(tmp_path / "c.counts", ["CD8A", 5], ["CD2", 1])
    with raises_code("gene_id_mismatch", "'CD2', 'CD4'"):
        read_expression(tmp_path)


def test_reads_star_counts(tmp_path):
    rows = ["N_unmapped", 9, 9, 9], ["N_noFeature", 8, 8, 8], ["CD8A", 5, 0, 5], ["CD4", 7, 1, 6]
    path = write_tsv(tmp_path / "a_ReadsPerGene.out.tab", *rows)
    assert read_expression(path).to_frame().to_dict() == {"a": {"CD8A": 5, "CD4": 7}}


def test_rejects_directory_without_sample_files(tmp_path):
    with raises_code("no_sample_files", "quant.sf"):
        read_expression(tmp_path)


def read_as_directory(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return read_expression(tmp_path)


def test_ignores_metadata_files_in_directory(tmp_path):
    counts = "CD8A\t5\nCD4\t7\n"
    files = {"a.TXT": counts, "b.txt": counts, "README.txt": "By me", "samples.csv": "id,arm\na,x"}
    assert list(read_as_directory(tmp_path, files).samples) == ["a", "b"]


def test_reports_subdirectory_without_output(tmp_path):
    table = "tracking_id\tclass_code\tFPKM\tFPKM_conf_lo\nCD8A\t-\t5.5\t4\nCD4\t-\t7\t6\n"
    files = {f"{name}/cufflinks/genes.fpkm_tracking": table for name in "ab"}
    actual = read_as_directory(tmp_path, files | {"c/error.log": "out of memory"})
    assert actual.to_frame().loc["CD8A"].to_dict() == {"a": 5.5, "b": 5.5}
    assert "'c'" in find_note(actual.notes, "directory_entries_skipped")


@pytest.mark.parametrize("has_assembled_ids", [False, True])
def test_sums_repeated_stringtie_ids_before_aligning(tmp_path, has_assembled_ids):
    header = ["Gene ID", "Gene Name", "Reference", "Start", "End", "Coverage", "FPKM", "TPM"]
    samples = {
        "a": [("CD8A", 5.5), ("CD4", 7), ("CD8A", 1)],
        "b": [("CD4", 2), ("CD4", 3), ("CD8A", 40.5), ("CD4", 1)],
    }
    for sample, values in samples.items():
        rows = [
            [f"STRG.{index}" if has_assembled_ids else gene, gene, "chr2", 10, 90, 3.5, 1.5, tpm]
            for index, (gene, tpm) in enumerate(values)
        ]
        write_tsv(tmp_path / f"{sample}.gene_abund.tab", header, *rows)
    expected = {"a": {"CD8A": 6.5, "CD4": 7}, "b": {"CD8A": 40.5, "CD4": 6}}
    assert read_expression(tmp_path).to_frame().to_dict() == expected


def test_quantifier_ids_are_found_in_any_column(tmp_path):
    header = ["TPM", "Coverage", "Start", "Strand", "Gene ID"]
    path = write_tsv(tmp_path / "a.tab", header, [5.5, 3, 10, "+", "CD8A"], [7, 3, 10, "-", "CD4"])
    assert read_expression(path).to_frame().to_dict() == {"a": {"CD8A": 5.5, "CD4": 7}}
