from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.profile_copies import list_profile_copies
from mixtruth.warehouse.profile_sets import store_profiles
from tests.purified import make_study


def test_finds_sets_by_their_values(tmp_path):
    warehouse = Warehouse(tmp_path)
    expression = make_study(["b", "nk"], seed=1).expression
    assert list_profile_copies(warehouse, (), [expression]) == []
    for name, seed in {"first": 1, "copy": 1, "other": 2}.items():
        store_profiles(warehouse, make_study(["b", "nk"], name, seed=seed), check=False)
    assert list_profile_copies(warehouse, ["first"]) == ["copy"]
    assert list_profile_copies(warehouse, ["other"]) == []
    assert list_profile_copies(warehouse, (), [expression]) == ["copy", "first"]
