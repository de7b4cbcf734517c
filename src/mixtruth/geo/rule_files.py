"""Reading of rule files: their keys and value types, and the merge with the set they extend."""

import tomllib
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.files import DATA_DIRECTORY, PathLike

BUILTIN_RULE_SETS = {path.stem: path for path in sorted((DATA_DIRECTORY / "rules").glob("*.toml"))}

# The valid keys of the file and of each section, grouped by value type.
_KEYS_BY_TYPE: dict[str, dict[Any, str]] = {
    "file": {
        str: "name extends",
        bool: "overlap ontology",
        dict: "terms cell_types",
        list: "disable field rewrite rule",
    },
    "field": {str: "role", str | list: "tags", int | float: "weight", bool: "read_tag"},
    "rewrite": {str | list: "pattern", str: "to"},
    "rule": {
        str: "id cell_type rival exclude doubt ignore",
        str | list: "pattern unless",
        list: "refines only replaces roles also_roles not_roles not_species",
        bool: "weak overlap",
    },
}
_KEY_TYPES = {
    section: {key: value_type for value_type, keys in keys_by_type.items() for key in keys.split()}
    for section, keys_by_type in _KEYS_BY_TYPE.items()
}
_REQUIRED_KEYS = {
    "file": {"name"},
    "field": {"role", "tags", "weight"},
    "rewrite": {"pattern", "to"},
    "rule": {"id", "pattern"},
}


def read_document(source: PathLike, text: str | None = None) -> tuple[dict[str, Any], str]:
    path = BUILTIN_RULE_SETS.get(str(source), Path(source))
    if text is None and not path.is_file():
        raise InputError(
            f"No rule set or rule file {str(source)!r}. "
            f"Built in: {format_examples(BUILTIN_RULE_SETS)}.",
            code="unknown_rule_set",
        )
    try:
        text = path.read_text(encoding="utf-8-sig") if text is None else text
        document = tomllib.loads(text)
        _check_keys("file", document)
        for section in ("field", "rewrite", "rule"):
            for entry in document.get(section, []):
                _check_keys(section, entry)
    except (OSError, ValueError, InputError) as error:
        code = error.code if isinstance(error, InputError) else "invalid_rule_file"
        raise InputError(f"{path} is not a valid rule file: {error}", code=code) from error
    return document, text


def _check_keys(section: str, entry: Any) -> None:
    if not isinstance(entry, dict):
        raise InputError(
            f"write each {section} as a [[{section}]] table.", code="invalid_rule_section"
        )
    location = f"{section} {entry['id']!r}" if "id" in entry else f"a {section}"
    for key, value in entry.items():
        if key not in _KEY_TYPES[section]:
            raise build_unknown_name_error(
                f"key in {location}:", key, _KEY_TYPES[section], code="unknown_rule_key"
            )
        items = value.values() if isinstance(value, dict) else value
        requires_strings = isinstance(value, dict | list) and key not in _KEY_TYPES
        if not isinstance(value, _KEY_TYPES[section][key]) or (
            requires_strings and not all(isinstance(item, str) for item in items)
        ):
            raise InputError(
                f"{key} = {value!r} in {location} has the wrong type.", code="invalid_rule_value"
            )
    if missing := _REQUIRED_KEYS[section] - entry.keys():
        raise InputError(
            f"{location} lacks {format_examples(sorted(missing))}.", code="missing_rule_key"
        )


def merge_with_base(document: dict[str, Any], source: PathLike) -> dict[str, Any]:
    """Merge `document` into its base. New entries take precedence; a reused id overrides."""
    if document["extends"] not in BUILTIN_RULE_SETS:
        raise build_unknown_name_error(
            f"rule set for {source} to extend:",
            document["extends"],
            BUILTIN_RULE_SETS,
            code="unknown_rule_set",
        )
    base, _ = read_document(document["extends"])
    rules = {rule["id"]: rule for rule in base["rule"]}
    new_rules = [rule for rule in document.get("rule", []) if rule["id"] not in rules]
    rules |= {rule["id"]: rule for rule in document.get("rule", []) if rule["id"] in rules}
    for disabled in document.get("disable", []):
        if rules.pop(disabled, None) is None:
            raise build_unknown_name_error(
                f"rule for {source} to disable:", disabled, rules, code="unknown_rule"
            )
    # New naming rules go after the guards, so that "co-cultured with X" is not read as X.
    base_rules = list(rules.values())
    guard_count = next(
        i for i, rule in enumerate([*base_rules, {"cell_type": ""}]) if "cell_type" in rule
    )
    naming_rules = [rule for rule in new_rules if {"cell_type", "refines", "rival"} & rule.keys()]
    other_rules = [rule for rule in new_rules if rule not in naming_rules]
    return {
        **base,
        **document,
        "terms": base.get("terms", {}) | document.get("terms", {}),
        "field": document.get("field", []) + base["field"],
        "rewrite": base.get("rewrite", []) + document.get("rewrite", []),
        "rule": other_rules + base_rules[:guard_count] + naming_rules + base_rules[guard_count:],
    }
