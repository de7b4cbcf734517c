import pytest

from mixtruth.core.errors import InputError
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.runs.entrants import resolve_entrants
from mixtruth.workflows.runs.sweeps import read_config
from tests.assertions import raises_code

XCELL_TABLE = "[[method]]\nname = 'xcell'\n"


def test_expands_lists_and_resolves_paths_relative_to_config(tmp_path):
    (tmp_path / "custom.py").touch()
    text = """
        datasets = "blood"
        seed = 3
        [[method]]
        name = "EPIC"
        reference = "builtin"
        options = { fractions = ["cells", "mrna"] }
        [[method]]
        name = "custom"
        function = "custom.py:estimate"
        options = { k = [1, 2], genes = [["A", "B"]] }
    """
    (tmp_path / "sweep.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = read_config(tmp_path / "sweep.toml")
    entrants = resolve_entrants(Warehouse(tmp_path / "workspace"), settings.pop("methods"))
    assert settings == {"datasets": ["blood"], "seed": 3}
    assert [entrant.name for entrant in entrants] == [
        "epic:builtin(fractions=cells)",
        "epic:builtin(fractions=mrna)",
        "custom(k=1, genes=['A', 'B'])",
        "custom(k=2, genes=['A', 'B'])",
    ]


@pytest.mark.parametrize(
    ("text", "code", "named_value"),
    [
        ("seed = ", "invalid_toml", "TOML"),
        ("dataset = 'a'", "unknown_key", "'datasets'"),
        ("seed = '1'", "invalid_config_type", "seed must be an integer"),
        ("[method]\nname = 'xcell'", "invalid_method_table", "[[method]]"),
        ("[[method]]\nreference = 'builtin'", "missing_method_name", "`name`"),
        ("[[method]]\nname = 'xcel'", "unknown_method", "'xcell'"),
        (XCELL_TABLE + "seed = 1", "misplaced_config_key", "seed"),
        (XCELL_TABLE + "options.alfa = 1", "unknown_option", "'alpha'"),
        (XCELL_TABLE + "options.alpha = []", "empty_sweep", "'xcell'"),
        (XCELL_TABLE + "time_limit = 5", "option_not_applicable", "time_limit"),
        (XCELL_TABLE + f"options.seed = {list(range(1001))}", "too_many_entrants", "1,000"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_config_error_names_file_and_value(tmp_path, text, code, named_value):
    (tmp_path / "sweep.toml").write_text(text)
    with raises_code(code, "sweep.toml", named_value, error_type=InputError):
        read_config(tmp_path / "sweep.toml")
