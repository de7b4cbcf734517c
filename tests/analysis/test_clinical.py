import numpy as np
import pandas as pd
import pytest

from mixtruth.analysis.clinical import (
    encode_covariate,
    parse_event_column,
    parse_numeric_column,
    sort_groups,
)
from tests.assertions import raises_code


@pytest.mark.parametrize(
    "values",
    [
        ["1:DECEASED", "0:LIVING", "[Not Available]"],
        ["1:Recurred/Progressed", "0:DiseaseFree", ""],
        ["Dead", " alive", "Not Reported"],
        ["TRUE", "FALSE", "NA"],
        ["1.0", "0.0", "'--"],
        ["Yes", "no", None],
    ],
)
def test_parses_event_spellings(values):
    np.testing.assert_array_equal(parse_event_column(pd.Series(values)), [1, 0, np.nan])


@pytest.mark.parametrize(
    ("name", "values", "code"),
    [
        ("status", ["1", "2"], "invalid_event"),
        ("os_censored", ["1", "0"], "ambiguous_event"),
        ("CNSR", ["1", "0"], "ambiguous_event"),
        ("is_alive", ["TRUE", "FALSE"], "ambiguous_event"),
    ],
)
def test_rejects_events_whose_direction_is_unknown(name, values, code):
    with raises_code(code, name):
        parse_event_column(pd.Series(values, name=name))


def test_parses_numbers_with_decimal_commas_and_placeholders():
    column = pd.Series(["5,8", "[Not Evaluated]", "12,25"], name="hba1c")
    np.testing.assert_array_equal(parse_numeric_column(column), [5.8, np.nan, 12.25])


def test_mostly_numeric_covariate_names_its_invalid_value():
    ages = pd.Series(["50", "61", "72", "45", ">89"], list("abcde"), name="age")
    with raises_code("non_numeric_column", "'age'", "'e'", "'>89'"):
        encode_covariate(ages)


def test_categorical_covariate_ignores_case_and_keeps_missing_values():
    encoded = encode_covariate(pd.Series(["Male", "male", "FEMALE", "NA"], name="sex"))
    np.testing.assert_array_equal(encoded["sex_male"], [1, 1, 0, np.nan])
    assert encoded.shape[1] == 2


@pytest.mark.parametrize(
    "expected",
    [
        ["Pre", "On", "Post"],
        ["before", "after"],
        ["pre-ICB", "on-ICB", "post-ICB"],
        ["before surgery", "after surgery"],
        ["vehicle", "prednisone"],
        ["pre-treatment", "on-treatment", "EOT"],
        ["healthy", "ALS", "sepsis"],
        ["non_responder", "complete_response"],
        ["day -7", "day 2", "day 10"],
        ["week-2", "week-10"],
        ["0", "3", "14"],
        ["untreated", "treated"],
    ],
)
def test_sorts_the_natural_baseline_first(expected):
    assert sort_groups(reversed(expected)) == expected
