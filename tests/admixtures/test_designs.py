import numpy as np
import pandas as pd
import pytest

from mixtruth import biological_bounds
from mixtruth.admixtures import challenge
from mixtruth.admixtures.biological import (
    build_hierarchy,
    flatten_hierarchy,
    get_published_bounds,
    select_bounds,
)
from mixtruth.admixtures.spike_ins import SPIKE_LEVELS, design_spike_ins
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.profiles.type_selection import (
    add_group_totals,
    drop_types,
    select_disjoint_types,
    split_groups,
)
from tests.assertions import raises_code

make_rng = np.random.default_rng


@pytest.fixture
def read_challenge_table(shared):
    def read_table(path, **options):
        file = shared / "dream" / path
        table = pd.read_csv(file, sep="\t", **options)
        return table.rename(columns=to_cell_type_id, index=to_cell_type_id)

    return read_table


def to_cell_type_id(name):
    return DEFAULT_TREE.find_cell_type(str(name)) or name


def test_published_maxima_follow_from_measured_tables(read_challenge_table):
    leukocytes = read_challenge_table("checks/model_maxima/input_azizi_counts.tsv", index_col=0)
    subsets = read_challenge_table("checks/model_maxima/input_10kip_percent.tsv")
    share = 0.57246398138172
    root = pd.DataFrame({"leukocyte": [share] * 2, "cancer": [1 - share] * 2})
    expected = read_challenge_table("checks/model_maxima/expected.tsv", index_col=0)["max"]
    assert len(expected) == 10
    for bounds in (
        flatten_hierarchy(build_hierarchy([root, leukocytes, subsets])),
        biological_bounds([subsets, root, leukocytes]),
    ):
        np.testing.assert_allclose(bounds.loc[expected.index, "max"], expected, atol=1e-9, rtol=0)
        assert bounds["min"].min() == 0.01


def test_constants_match_published_values(read_challenge_table):
    bounds = read_challenge_table("design/bio_model_bounds.tsv", index_col=0)[["min", "max"]]
    np.testing.assert_allclose(get_published_bounds().loc[bounds.index], bounds, atol=1e-9, rtol=0)
    np.testing.assert_allclose(
        SPIKE_LEVELS, read_challenge_table("design/spike_levels.tsv")["level"], atol=1e-12
    )
    pairs = read_challenge_table("design/signal_decoy_pairs.tsv")[["signal", "decoy"]].map(
        to_cell_type_id
    )
    assert tuple(map(tuple, pairs.to_numpy())) == challenge.SIGNAL_DECOY_PAIRS


def test_dropping_types_and_rescaling_gives_the_truth_of_ds1_to_ds4(read_challenge_table):
    mixtures = read_challenge_table("design/invitro_designed.tsv", index_col=0)
    designed = mixtures[list(cell_types.FINE)].assign(cancer=mixtures["BRCA"] + mixtures["CRC"])
    actual = add_group_totals(drop_types(designed, challenge.LOW_RNA_TYPES))
    truth = read_challenge_table("truth/validation.tsv")
    truth = truth[truth["dataset.name"].str.startswith("DS")]
    assert truth["sample.id"].nunique() == 96
    for level, rows in truth.groupby("subchallenge"):
        expected = rows.pivot(index="sample.id", columns="cell.type", values="measured")
        expected = expected.rename(columns=to_cell_type_id)
        assert set(expected) == set(actual).intersection(cell_types.LEVELS[level])
        np.testing.assert_allclose(
            actual.loc[expected.index, expected.columns], expected, atol=1e-9
        )


def test_merges_models_and_sums_subset_bounds():
    blood = pd.DataFrame({"Neutrophils": [60, 70, 80], "B cells": [40, 30, 20]})
    custom = biological_bounds(blood)
    assert custom.loc["neutrophil"].tolist() == pytest.approx([0.6046, 0.7954], abs=1e-4)
    merged = biological_bounds(blood, merge="published")
    assert merged.loc["neutrophil"].tolist() == [0.01, custom.at["neutrophil", "max"]]
    coarse = select_bounds(["b", "plasma"], get_published_bounds())
    assert coarse.to_dict("index") == {"b": {"min": 0.01, "max": pytest.approx(0.19805366)}}


def test_subset_is_relative_to_parent_in_same_table():
    table = pd.DataFrame({"cd4_t": [0.5] * 2, "b": [0.5] * 2, "Tregs": [0.05] * 2})
    assert biological_bounds(table).loc["regulatory_t"].tolist() == pytest.approx([0.05, 0.05])


def test_reads_bounds_with_title_decimal_commas_and_percent(tmp_path):
    file = tmp_path / "bounds.csv"
    file.write_text("My limits\n\nCell type;Min;MAX\nNK cells;0,1;0,25\nB cells;;40%\n")
    expected = {"nk": {"min": 0.1, "max": 0.25}, "b": {"min": 0.0, "max": 0.4}}
    assert biological_bounds(merge=file).to_dict("index") == expected
    file.write_text("cell_type,min,max\nnk,0.1,lots\nb,0,1\n")
    with raises_code("invalid_number", "row 1 of 'max'", "'lots'"):
        biological_bounds(merge=file)


def test_only_subjects_and_cell_types_count_as_proportions(tmp_path):
    file = tmp_path / "counts.csv"
    file.write_text("NK,patient,B,Total,remark\n1,p1,3,4,ok\n3,p2,1,4,\n4,Total,4,8,\n")
    clean = pd.DataFrame({"nk": [1, 3], "b": [3, 1]})
    assert biological_bounds(file).equals(biological_bounds(clean))
    with raises_code("unknown_cell_type", "'age'"):
        biological_bounds(clean.assign(age=[40, 60]))


def test_in_vitro_design(read_challenge_table):
    design = challenge.design_in_vitro(get_published_bounds(), make_rng(0))
    mixtures, annotations = design.fractions, design.annotations
    published = read_challenge_table("design/invitro_designed.tsv", index_col=0)
    assert list(mixtures.index) == list(published.index)
    assert list(annotations["subset"]) == list(published["dataset.name"])
    assert list(annotations["batch"]) == list(published["batch"])
    assert list(annotations["cancer_line"] == "CRC") == list(published["CRC"] > 0)
    np.testing.assert_allclose(mixtures.sum(axis=1), 1)
    assert mixtures.equals(mixtures.round(2))

    biological, bounds = mixtures[:60], get_published_bounds().round(2)
    assert ((biological >= bounds["min"]) & (biological <= bounds["max"])).all(axis=None)
    assert biological["cancer"].between(0.2, 0.8).all()
    assert biological["cancer"].is_unique
    assert annotations.groupby(["signal", "decoy"]).size().agg(["size", "min"]).tolist() == [11, 3]
    for name, mixture in mixtures[60:].iterrows():
        signal, decoy = annotations.loc[name, ["signal", "decoy"]]
        assert 0.2 <= mixture[signal] <= 0.35
        assert mixture[decoy] == 0
        assert mixture.drop([decoy, "cancer"]).between(0.01, 0.5).all()
        assert any(a <= mixture["cancer"] <= b for a, b in ((0.2, 0.3), (0.4, 0.5), (0.6, 0.7)))
    assert mixtures.equals(challenge.design_in_vitro(get_published_bounds(), make_rng(0)).fractions)


def test_in_silico_design():
    bounds = get_published_bounds().drop(index="memory_b")
    design = challenge.design_in_silico(bounds, make_rng(0))
    sizes = design.annotations.groupby(["subset", "cancer_line", "batch"]).size()
    assert sizes.tolist() == [15] * 4 + [20] * 4
    np.testing.assert_allclose(design.fractions.sum(axis=1), 1)
    biological = design.fractions[design.annotations["distribution"] == "biological"]
    assert ((biological >= bounds["min"]) & (biological <= bounds["max"])).all(axis=None)


@pytest.mark.parametrize("biological", [False, True])
def test_spiked_fractions_equal_their_level(biological):
    types = cell_types.COARSE
    bounds = select_bounds(types, get_published_bounds()) if biological else None
    design = design_spike_ins(types, make_rng(0), bounds=bounds, spiked_types=["nk", "b"])
    fractions, annotations = design.fractions, design.annotations
    assert set(annotations.groupby(["spiked_type", "spike_level", "batch"]).size()) == {5}
    assert len(fractions) == 2 * 49 * 10
    np.testing.assert_allclose(fractions.sum(axis=1), 1)
    nk, b = (fractions[annotations["spiked_type"] == name] for name in ("nk", "b"))
    assert list(nk["nk"]) == list(b["b"]) == list(np.repeat(SPIKE_LEVELS, 10))
    if biological:
        assert (nk.drop(columns="nk") <= bounds["max"].drop("nk")).all(axis=None)
    else:
        assert list(nk["b"]) == list(b["nk"])
        assert list(nk["cd4_t"]) == list(b["cd4_t"])


def test_group_is_split_by_sparse_dirichlet():
    coarse = pd.DataFrame({"cd4_t": [0.6] * 5000, "nk": 0.4})
    labels = ["naive_cd4_t", "memory_cd4_t", "regulatory_t", "th1", "nk"]
    split = split_groups(coarse, labels, make_rng(0))
    assert list(split) == ["naive_cd4_t", "memory_cd4_t", "regulatory_t", "nk"]
    np.testing.assert_allclose(add_group_totals(split)[["cd4_t", "nk"]], coarse)
    # Dirichlet(1/3) has variance 1/9; the flat one would have 1/18.
    assert (split["regulatory_t"] / 0.6).var() == pytest.approx(1 / 9, rel=0.05)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("t cd4_t cd8_t custom", "cd4_t cd8_t custom"),
        ("regulatory_t cd4_t nk", "cd4_t nk"),
        ("memory_cd4_t th1 th2 b naive_b memory_b", "naive_b memory_b memory_cd4_t"),
    ],
)
def test_no_mixed_type_contains_another(labels, expected):
    assert select_disjoint_types(labels.split()) == expected.split()


def test_subset_truth_is_nan_where_group_profile_is_mixed():
    truth = add_group_totals(pd.DataFrame({"cd4_t": [1.0, 0.0], "regulatory_t": [0.0, 1.0]}))
    assert truth["cd4_t"].tolist() == [1, 1]
    assert truth["regulatory_t"].isna().tolist() == [True, False]
