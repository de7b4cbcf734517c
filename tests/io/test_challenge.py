import pandas as pd
import pytest

from mixtruth.core.input_options import InputOptions
from mixtruth.io import challenge
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.tables.truth import read_truths
from tests.assertions import raises_code

VALUES = pd.DataFrame({"001": [1.5, 2.0], "NA": [3.0, 4.0]}, ["CD8A", "CD4"])
FRACTIONS = pd.DataFrame({"b": [0.1, 0.2], "monocytic": [0.3, None]}, ["001", "NA"])


@pytest.fixture
def output_directory(tmp_path):
    challenge.write_input(
        tmp_path, "../A", read_expression(VALUES, InputOptions(unit="cpm", scale="log10"))
    )
    challenge.write_predictions({"A": FRACTIONS, "B": FRACTIONS}, tmp_path / "predictions.csv")
    challenge.write_gold_standard({"A": FRACTIONS}, tmp_path / "gold.csv")
    return tmp_path


def test_written_files_round_trip(output_directory):
    for source in (output_directory, output_directory / "input.csv"):
        expression = read_expression(source)
        assert (expression.unit, expression.scale) == ("cpm", "log10")
        assert expression.to_frame().equals(VALUES)
    assert read_predictions(output_directory / "predictions.csv")["predictions", "B"].equals(
        FRACTIONS
    )
    assert read_truths(output_directory / "gold.csv")["A"].fractions.equals(FRACTIONS)
    assert "A,001,monocytic.lineage,0.3\n" in (output_directory / "gold.csv").read_text()


def test_columns_match_published_format(shared, output_directory):
    published = pd.read_csv(shared / "dream/published/file_formats.tsv", sep="\t")
    for name, file_name in (
        ("input/input.csv", "input.csv"),
        ("output/predictions.csv", "predictions.csv"),
        ("gold standard csv", "gold.csv"),
    ):
        assert set(pd.read_csv(output_directory / file_name)) == set(
            published.column[published.file == name]
        )


def test_selects_dataset_by_name(tmp_path):
    VALUES.rename_axis("Gene").to_csv(tmp_path / "b.csv")
    (tmp_path / "input.csv").write_text(
        "dataset.name,cancer.type,scale,normalization,hugo.expr.file,ensg.expr.file\n"
        "A,NA,Linear,TPM,a.csv,NA\nB,CRC,Log2,RMA,NA,b.csv\n"
    )
    expression = read_expression(tmp_path / "input.csv", dataset="B")
    assert (expression.platform, expression.scale, expression.tissue) == ("array", "log2", "tumour")
    with raises_code("ambiguous_dataset", "'A', 'B'"):
        read_expression(tmp_path)
    with raises_code("expression_file_not_found", "'a.csv'"):
        read_expression(tmp_path, dataset="A")
