import pandas as pd
import pytest

from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import find_note
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.expression.soft import read_soft_matrix
from tests.assertions import raises_code

PLATFORM = (
    "^DATABASE = GeoMiame\n^SERIES = GSE1\n^PLATFORM = GPL1\n!platform_table_begin\n"
    'ID\tGene Symbol\tTitle\n1_at\tCD8A\t5" end\n2_at\tCD4\n3_at\t\t\n!platform_table_end\n'
)
ROWS = "1_at\tP\t8.5\n2_at\tA\t6.5\n3_at\tA\tnull\n"


def format_sample(accession, rows=ROWS, platform="GPL1", attributes=""):
    return (
        f"^SAMPLE = {accession}\n!Sample_platform_id = {platform}\n{attributes}#VALUE = RMA\n"
        f"!sample_table_begin\nID_REF\tABS_CALL\tVALUE\n{rows}!sample_table_end\n"
    )


@pytest.fixture
def write_family(tmp_path):
    def write_samples(*samples):
        (tmp_path / "family.soft").write_text(PLATFORM + "".join(samples))
        return tmp_path / "family.soft"

    return write_samples


def test_joins_sample_tables_by_probe_and_maps_them_with_included_platform(write_family):
    path = write_family(format_sample("GSM1"), format_sample("GSM2", "2_at\tP\t9\n1_at\tP\t7\n"))
    expression = read_expression(path)
    assert (expression.platform, expression.scale) == ("array", "log2")
    expected = {"GSM1": {"CD8A": 8.5, "CD4": 6.5}, "GSM2": {"CD8A": 7, "CD4": 9}}
    assert expression.to_frame().to_dict() == expected


def test_several_platforms_require_a_selection(write_family):
    path = write_family(format_sample("GSM1"), format_sample("GSM2", "x_at\tP\t9.5\n", "GPL2"))
    with raises_code("multiple_platforms", "1 of GPL1", "1 of GPL2"):
        read_expression(path)
    expression = read_expression(path, InputOptions(probes=pd.Series({"x_at": "CD19"})))
    assert expression.to_frame().to_dict() == {"GSM2": {"CD19": 9.5}}
    assert "'GSM1'" in find_note(expression.notes, "soft_samples_skipped")
    assert list(read_expression(read_soft_matrix(path, {"GSM1"})).samples) == ["GSM1"]


@pytest.mark.parametrize(
    ("sample", "code"),
    [
        (format_sample("GSM1").removesuffix("!sample_table_end\n"), "corrupt_file"),
        (format_sample("GSM1", attributes="!Sample_data_row_count = 900\n"), "corrupt_file"),
        (format_sample("GSM1", ROWS + ROWS), "invalid_sample_table"),
        (format_sample("GSM1", "1_at\tP\tlow\n"), "invalid_number"),
        (
            format_sample("GSM1", "1_at\tP\t-0.5\n", attributes="!Sample_channel_count = 2\n"),
            "two_channel_ratios",
        ),
    ],
    ids=["truncated", "quick view", "duplicate probes", "text", "ratios"],
)
def test_rejects_unusable_sample_table(write_family, sample, code):
    with raises_code(code, "GSM1"):
        read_expression(write_family(sample))


def test_rejects_family_without_tables(write_family):
    with raises_code("geo_without_values"):
        read_expression(write_family("^SAMPLE = GSM1\n!Sample_data_row_count = 0\n"))
