"""The species and the cell-type tree of profiles carry through pooling and mixing."""

from dataclasses import replace

import numpy as np

from mixtruth.admixtures.planning import DesignOptions, make_plan
from mixtruth.admixtures.simulation import build_simulation
from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.profiles.pooling import pool_profiles
from tests import purified
from tests.assertions import raises_code


def make_profiles(name, types, species=None, tree=DEFAULT_TREE):
    profiles = purified.make_study(types, name)
    return replace(profiles, expression=replace(profiles.expression, species=species), tree=tree)


def simulate_mixtures(profile_sets, **options):
    pool = pool_profiles(profile_sets)
    plan = make_plan("unconstrained", pool, DesignOptions(**options), np.random.default_rng(0))
    return build_simulation("mixtures", plan, pool)


def test_rejects_sets_of_different_species():
    profile_sets = [make_profiles("first", ["b"], "human"), make_profiles("second", ["nk"], "rat")]
    with raises_code("mixed_species", "'first' is human", "'second' is rat"):
        pool_profiles(profile_sets)


def test_mixtures_have_species_of_profiles():
    profile_sets = [make_profiles("first", ["b"]), make_profiles("second", ["nk"], "rat")]
    assert simulate_mixtures(profile_sets).species == "rat"


def test_custom_types_are_selected_and_summed_along_their_tree():
    subsets = [CellType(name, name, parent="nk") for name in ("bright", "dim")]
    profile_sets = [
        make_profiles("first", ["b"]),
        make_profiles("second", ["bright", "dim"], tree=DEFAULT_TREE.extend(subsets)),
    ]
    simulation = simulate_mixtures(profile_sets, level="coarse")
    assert list(simulation.fractions) == ["b", "bright", "dim"]
    assert simulation.truth.tree.get_ancestors("dim")[0] == "nk"
    expected = simulation.fractions["bright"] + simulation.fractions["dim"]
    np.testing.assert_allclose(simulation.truth.fractions["nk"], expected)
