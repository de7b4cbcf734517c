from contextlib import suppress
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import MixtruthError
from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.expression.probes import read_platform
from mixtruth.io.expression.raw import find_annotation_columns
from mixtruth.io.expression.reader import read_expression
from mixtruth.io.tables.numbers import parse_numbers
from mixtruth.io.tables.predictions import read_predictions
from mixtruth.io.tables.samples import read_samples
from mixtruth.io.tables.truth import read_truth

WORDS = [
    *("", " ", "NA", "gene", "sample", "cell_type", "fraction", "dataset", "ID", "symbol", "Total"),
    *("CD8A", "IL8", "CXCL8", "Cd4", "1-Mar", "b", "NK cells", "a", "TPM", "NumReads", "Length"),
    *('"', '"a"', "#", "!series_matrix_table_begin", "!series_matrix_table_end", "\0", "é"),
]
NUMBERS = ["0", "1", "0.5", "0,5", "1,234", "925", "-2", "12%", "1e400", "1e200", "1e-320", "7.25"]
cells = st.sampled_from(WORDS) | st.sampled_from(NUMBERS)


@st.composite
def generate_table(draw):
    """Generate mostly rectangular tables, which pass the initial validation."""
    column_count = draw(st.integers(1, 4))
    numbers = st.tuples(st.sampled_from(WORDS), *[st.sampled_from(NUMBERS)] * (column_count - 1))
    rows = numbers | st.tuples(*[cells] * column_count) | st.lists(cells, max_size=5)
    lines = [
        draw(st.tuples(*[st.sampled_from(WORDS)] * column_count)),
        *draw(st.lists(rows, max_size=6)),
    ]
    return "\n".join(map(draw(st.sampled_from("\t,; ")).join, lines)).encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.txt"


@settings(max_examples=200)
@given(generate_table() | st.binary(max_size=60))
@example(b"gene\ta\tb\nCD8A\t-2\t1e-320")
def test_any_file_is_read_or_raises_mixtruth_error(path, content):
    path.write_bytes(content)
    with suppress(MixtruthError):
        values = convert_expression(read_expression(path), "linear").to_frame().to_numpy()
        assert np.isfinite(values).all()
        assert (values >= 0).all()
    with suppress(MixtruthError):
        assert read_truth(path).fractions.stack().dropna().between(0, 1).all()
    with suppress(MixtruthError):
        assert read_samples(path, pd.Index(["a", "b"])).index.tolist() == ["a", "b"]
    with suppress(MixtruthError):
        assert read_predictions(path)
    with suppress(MixtruthError):
        assert read_platform(path).index.is_unique


names = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=6)
# ID and Length are not samples, nor is Sum among several other columns.
sample_names = st.lists(names, min_size=1, max_size=4, unique=True).filter(
    lambda names: not find_annotation_columns(names)
)


@given(sample_names, st.sampled_from("\t,;"), st.integers())
def test_sample_names_and_values_round_trip(path, samples, separator, seed):
    random = Random(seed)
    values = [[random.lognormvariate(0, 9) for _ in samples] for _ in range(3)]
    frame = pd.DataFrame(values, ["CD8A", "CD4", "CD2"], samples)
    frame.to_csv(path, sep=separator, index_label="gene")
    assert read_matrix(path).equals(frame)


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_parses_numbers_in_any_locale(numbers, marks):
    texts = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert parse_numbers(texts, str).tolist() == [round(number, 2) for number in numbers]
