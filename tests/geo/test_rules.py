import re

import pandas as pd
import pytest

from mixtruth import curate_label
from mixtruth.geo.rule_files import BUILTIN_RULE_SETS
from mixtruth.geo.rules import load_rules
from tests.assertions import raises_code

HEADER = 'name = "ours"\nextends = "mixtruth"\n'


@pytest.fixture
def write_rule_file(tmp_path):
    def write(text):
        (tmp_path / "rules.toml").write_text(text)
        return tmp_path / "rules.toml"

    return write


def test_new_type_inherits_guards_and_parent_levels(write_rule_file):
    rules = write_rule_file(
        HEADER + '[cell_types]\nkupffer = "macrophage"\n'
        '[[rule]]\nid = "kupffer"\ncell_type = "kupffer"\npattern = "(kupffer)<cell>"'
    )
    sources = ["Kupffer cells", "mouse Kupffer cells", "HSC co-cultured with Kupffer cells"]
    labels = curate_label(pd.DataFrame({"source_name": sources}), rules=rules)
    assert list(labels["fine"]) == ["macrophage", "none", "none"]
    assert labels["label_type"][0] == "kupffer"


def test_rules_can_be_disabled_and_replaced(write_rule_file):
    rules = write_rule_file(
        HEADER + 'disable = ["finite_strain"]\n'
        '[[rule]]\nid = "neutrophil"\ncell_type = "neutrophil"\npattern = "polys"'
    )
    frame = pd.DataFrame({"source_name": ["IMR-90 fibroblasts", "polys", "PMN"]})
    assert list(curate_label(frame, rules=rules)["fine"]) == ["fibroblast", "neutrophil", "none"]


def test_version_depends_on_content_but_not_comments(write_rule_file):
    text = BUILTIN_RULE_SETS["mixtruth"].read_text(encoding="utf-8")
    assert load_rules(write_rule_file(text + "# remark")).version == load_rules().version
    assert (
        load_rules(write_rule_file(text.replace("kupffer", "kupfer"))).version
        != load_rules().version
    )


@pytest.mark.parametrize(
    ("rule", "code", "named_value"),
    [
        ('cell_type = "nk"\npattern = "a(?!b)"', "invalid_pattern", "RE2"),
        ('cell_type = "ogre"\npattern = "a"', "unknown_cell_type", "[cell_types]"),
        ('cell_type = "nk"\npatern = "a"', "unknown_rule_key", "'pattern'?"),
        ('cell_type = "nk"\npattern = [1]', "invalid_rule_value", "[1]"),
        ('cell_type = "nk"\npattern = "a|"', "pattern_matches_empty", "'mine'"),
        ('cell_type = "nk"\npattern = "<cel>"', "unknown_term", "'cell'?"),
        ('cell_type = "nk"\nexclude = "x"\npattern = "a"', "invalid_rule_effect", "'mine'"),
        ('cell_type = "nk"\npattern = "a"\nroles = ["titel"]', "unknown_role", "'title'?"),
        ('cell_type = "nk"', "missing_rule_key", "'pattern'"),
        ("cell_type = ", "invalid_rule_file", "rules.toml"),
    ],
)
def test_rejects_invalid_rules(write_rule_file, rule, code, named_value):
    with raises_code(code, named_value):
        load_rules(write_rule_file(f'{HEADER}[[rule]]\nid = "mine"\n{rule}'))


@pytest.mark.parametrize("name", BUILTIN_RULE_SETS)
def test_no_rule_names_an_accession(name):
    assert not re.search(
        r"g(se|sm|pl|ds)[\d\\]", BUILTIN_RULE_SETS[name].read_text("utf-8").lower()
    )
