import numpy as np
import pandas as pd
import pytest

from mixtruth.core.expression import Expression
from mixtruth.core.notes import find_note
from mixtruth.core.purified import Profiles
from mixtruth.profiles.conditions import match_conditions, select_profiles
from tests.assertions import get_codes, raises_code

SAMPLES = pd.DataFrame(
    {
        "disease": ["control", "Control", None, "sepsis"],
        "treatment": ["untreated", "treated", None, "treated"],
        "characteristics.treatment": ["none", "IL-4 | LPS", "untreated", "LPS"],
        "characteristics.steroid dose": ["3 weeks, oral", "3 weeks", "", None],
        "genotype": ["Aa", "AA", "aa", "AA"],
        "day": [1, 2, 2, 3],
    }
)


def make_profiles(name, samples):
    values = pd.DataFrame(np.ones((1, len(samples))), ["ACTB"], samples.index)
    return Profiles(name, Expression.from_frame(values, "rnaseq", "tpm"), samples)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"Disease": "CONTROL"}, [0, 1]),
        ({"disease": ["control", "sepsis"], "day": [2, 3]}, [1, 3]),
        ({"treatment": "untreated"}, [0]),
        ({"characteristics.treatment": "untreated"}, [2]),
        ({"treatment": "lps"}, [1, 3]),
        ({"steroid_dose": ["3 weeks", "oral"]}, [0]),
        ({"steroid_dose": "3 weeks"}, [1]),
        ({"genotype": "Aa"}, [0]),
    ],
)
def test_matches_conditions(where, expected):
    [mask] = match_conditions([SAMPLES], where)
    assert list(np.flatnonzero(mask)) == expected


@pytest.mark.parametrize(
    ("where", "code", "named_value"),
    [
        ({"diseas": "control"}, "unknown_column", "'disease'"),
        ({"disease": "healthy"}, "unknown_column_value", "'control'"),
        ({"disease": []}, "unknown_column_value", "'control'"),
        ({"disease": "sepsis", "day": 1}, "no_matching_profiles", "sepsis"),
    ],
)
def test_rejects_invalid_conditions(where, code, named_value):
    with raises_code(code, named_value):
        match_conditions([SAMPLES], where)


def test_excludes_missing_values_and_sets_without_column():
    sets = [make_profiles("annotated", SAMPLES), make_profiles("plain", SAMPLES[["day"]])]
    selected, notes = select_profiles(sets, {"disease": "control"})
    assert [list(profiles.expression.samples) for profiles in selected] == [[0, 1]]
    assert "annotated" in find_note(notes, "samples_without_value")
    assert "plain" in find_note(notes, "set_without_column")


def test_warns_of_mixed_conditions_within_and_across_sets():
    sets = [make_profiles("healthy", SAMPLES[:1]), make_profiles("patients", SAMPLES[3:])]
    for profile_sets in (sets, [make_profiles("all", SAMPLES)]):
        disease_note, treatment_note = select_profiles(profile_sets, None)[1]
        assert "1 sepsis" in disease_note and "treatment=untreated" in treatment_note
    assert "mixed_conditions" not in get_codes(select_profiles(sets, {"day": 1})[1])
