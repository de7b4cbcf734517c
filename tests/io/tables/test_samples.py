import gzip

import pandas as pd
import pytest

from mixtruth.io.tables.samples import read_samples, read_samples_with_notes
from mixtruth.io.tables.truth import read_truth
from tests.assertions import get_codes, raises_code

SAMPLES = pd.Index(["S1", "S2", "S3"])
ALIQUOTS = pd.Index(
    ["TCGA-AB-0001-01A-11R-A1-07", "TCGA-AB-0001-11A-11R-A1-07", "TCGA.AB.0002.01B.11R.A1.07"]
)


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        (tmp_path / "table.txt.gz").write_bytes(gzip.compress(text.replace("|", "\t").encode()))
        return tmp_path / "table.txt.gz"

    return write_text


def get_values(table, column):
    return table[column].fillna("?").tolist()


@pytest.mark.parametrize(
    "placeholder", ["'--", "--", "[Not Available]", "[Discrepancy]", "Not Reported", "missing"]
)
def test_placeholder_is_missing(write_table, placeholder):
    path = write_table(f"sample|stage|b\nS1|I|0.1\nS2|{placeholder}|{placeholder}\nS3|II|0.2\n")
    assert get_values(read_samples(path, SAMPLES), "stage") == ["I", "?", "II"]
    assert read_truth(path).fractions.b.dropna().tolist() == [0.1, 0.2]


@pytest.mark.parametrize("length", [12, 15, 16])
def test_matches_shorter_barcodes(write_table, length):
    rows = dict.fromkeys(name[:length].replace(".", "-") for name in ALIQUOTS)
    text = "barcode|site\n" + "".join(f"{name}|{name[11]}\n" for name in rows)
    assert get_values(read_samples(write_table(text), ALIQUOTS), "site") == ["1", "1", "2"]


def test_patient_barcode_becomes_subject_in_biotab_file(write_table):
    text = (
        "bcr_patient_barcode|ajcc_stage\nbcr_patient_barcode|stage\nCDE_ID:2003301|CDE_ID:3203222\n"
        "TCGA-AB-0001|I\nTCGA-AB-0002|II\n"
    )
    table = read_samples(write_table(text), ALIQUOTS)
    assert get_values(table, "ajcc_stage") == ["I", "I", "II"]
    assert table.subject.tolist() == ["TCGA-AB-0001", "TCGA-AB-0001", "TCGA-AB-0002"]


def test_truth_skips_ambiguous_barcodes(write_table):
    patients = write_table("patient|b\nTCGA-AB-0001|0.1\nTCGA-AB-0002|0.2\n")
    assert read_truth(patients, samples=ALIQUOTS).fractions.b.to_dict() == {ALIQUOTS[2]: 0.2}
    aliquots = pd.DataFrame({"sample": ALIQUOTS, "b": [0.1, 0.2, 0.3]})
    truth = read_truth(aliquots, samples=pd.Index(["TCGA-AB-0001", "TCGA-AB-0002"]))
    assert truth.fractions.b.to_dict() == {"TCGA-AB-0002": 0.3}


@pytest.mark.parametrize("suffix", ["", ".rna_seq.augmented_star_gene_counts"])
def test_matches_gdc_file_names(write_table, suffix):
    uuids = [f"{digit * 8}-0000-0000-0000-00000000000a" for digit in "1b"]
    rows = "".join(f"{x}.rna_seq.augmented_star_gene_counts.tsv|{x[0]}\n" for x in reversed(uuids))
    samples = pd.Index([uuid + suffix for uuid in uuids])
    table = read_samples(write_table("File Name|site\n" + rows), samples)
    assert get_values(table, "site") == ["1", "b"]


def test_keeps_columns_that_agree_between_runs(write_table):
    text = "Run|Sample Name|arm\nSRR1|S1|mock\nSRR2|S1|Mock\nSRR3|S2|mock\nSRR4|S3|y\n"
    table, notes = read_samples_with_notes(write_table(text), SAMPLES)
    assert table.to_dict("list") == {"arm": ["mock", "mock", "y"]}
    assert get_codes(notes) == ["sample_rows_merged"]
    assert "'Run'" in notes[0]


def test_rejects_isolated_conflict(write_table):
    text = "sample|sex|arm\nS1|F|x\nS1|F|y\nS2|M|y\nS3|M|y\n"
    with raises_code("conflicting_sample_rows", "'S1'", "'arm'"):
        read_samples(write_table(text), SAMPLES)


def test_rejects_table_without_sample_column(write_table):
    with raises_code("sample_column_not_found", "'arm', 'sex'", "'S1'"):
        read_samples(write_table("arm|sex\nx|F\nx|M\ny|F\ny|M\n"), SAMPLES)


@pytest.mark.parametrize("names", [["GSM1", "GSM2"], ["one", "two"], ["GSM1_a.CEL.gz", "GSM2_b"]])
@pytest.mark.parametrize(
    "text",
    [
        "^SERIES = GSE1\n^SAMPLE = GSM1\n!Sample_title = one\n"
        "!Sample_characteristics_ch1 = sex: F\n!Sample_characteristics_ch1 = time: 1:30\n"
        "^SAMPLE = GSM2\n!Sample_title = two\n!Sample_characteristics_ch1 = time: 2:00\n",
        '!Series_title|"x"\n\n!Sample_title|"one"|"two"\n!Sample_geo_accession|"GSM1"|"GSM2"\n'
        '!Sample_characteristics_ch1|"sex: F"|"time: 2:00"\n'
        '!Sample_characteristics_ch1|"time: 1:30"|""\n',
    ],
)
def test_reads_geo_characteristics_by_key(write_table, text, names):
    table = read_samples(write_table(text), pd.Index(names))
    assert get_values(table, "sex") == ["F", "?"]
    assert get_values(table, "time") == ["1:30", "2:00"]


def test_skips_comment_rows_above_header(write_table):
    text = "#Id|Subtype\n#Name|By PAM50\n#STRING|STRING\n#1|1\nSAMPLE_ID|SUBTYPE\nS1|A\nS2|B\n"
    assert get_values(read_samples(write_table(text), SAMPLES), "SUBTYPE") == ["A", "B", "?"]


def test_reads_sdrf_with_repeated_protocol_columns(tmp_path):
    (path := tmp_path / "study.sdrf.txt").write_text(
        "Source Name\tProtocol REF\tCharacteristics[disease]\tProtocol REF\n"
        "S1\tP-1\tsepsis\tP-2\nS2\tP-1\tnormal\tP-2\n"
    )
    table = read_samples(path, pd.Index(["S1", "S2"]))
    assert table["Characteristics[disease]"].tolist() == ["sepsis", "normal"]
