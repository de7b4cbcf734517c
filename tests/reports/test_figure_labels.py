import pytest

from mixtruth.reports.figures.labels import shorten_labels


@pytest.mark.parametrize(
    ("template", "parts"),
    [
        (
            "cibersort:my_tumour_reference({}, permutations=100, quantile=False)",
            ["nu=0.25", "nu=1"],
        ),
        ("melanoma_cohort_{}_rnaseq_tumour_biopsy_1", ["P17", "P18"]),
    ],
)
def test_shortened_labels_keep_the_distinguishing_part(template, parts):
    names = [template.format(part) for part in parts]
    for name, part, label in zip(names, parts, shorten_labels(names, 24), strict=True):
        assert part in label
        assert len(label) < len(name)


def test_distinct_names_stay_distinct():
    names = ["a" * 30 + letter + "a" * 30 for letter in "xy"]
    assert len(set(shorten_labels(names, 20))) == 2
    assert len(shorten_labels(names[:1], 20)[0]) == 20
