"""Compiled curation rule sets. docs/curation.md describes their file format."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.files import PathLike
from mixtruth.core.species import Species
from mixtruth.geo.rule_files import BUILTIN_RULE_SETS, merge_with_base, read_document

DEFAULT_RULE_SET = "mixtruth"

Effect = Literal["cell_type", "refines", "rival", "exclude", "doubt", "ignore"]


@dataclass(frozen=True)
class Role:
    """The function of an annotation field, determined by its tag."""

    name: str
    tags: str
    weight: float
    """1 or more identifies the sample; below 1 is a hint; 0 is read only by rules that list it."""
    read_tag: bool


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    pattern: str
    unless: str | None
    roles: frozenset[str]
    effect: Effect
    cell_types: tuple[str, ...]
    """The type named, the subtypes to refine to, or the only types excluded or doubted."""
    reason: str
    replaces: tuple[str, ...]
    weak: bool
    overlap: bool
    """Whether later rules can match the text that this rule matched."""
    not_species: tuple[str, ...]
    """The species whose samples this rule skips."""


@dataclass(frozen=True, eq=False)
class RuleSet:
    version: str
    """The name and a digest of the content, which changes if the file is edited."""
    roles: tuple[Role, ...]
    rewrites: tuple[tuple[str, str], ...]
    rules: tuple[Rule, ...]
    new_types: Mapping[str, str]
    """Types that the tree lacks, each with its parent ("" for none)."""
    uses_ontology: bool
    """Whether the Cell Ontology labels the types that no rule names."""
    source: str
    """A built-in name, or the absolute path of the rule file."""
    text: str | None
    """The content of the rule file; None for a built-in set."""

    def get_lineage(self, cell_type: str) -> tuple[str, ...]:
        """Return `cell_type` and its ancestors, nearest first."""
        parent = self.new_types.get(cell_type)
        return (
            cell_type,
            *(self.get_lineage(parent) if parent else DEFAULT_TREE.get_ancestors(cell_type)),
        )

    def get_type_at_level(self, cell_type: str | None, level: str) -> str:
        """Return the Challenge's type at `level` that contains `cell_type`, or "none"."""
        nodes = self.get_lineage(cell_type) if cell_type else ()
        return next((node for node in nodes if node in cell_types.LEVELS[level]), "none")


def load_rules(source: PathLike = DEFAULT_RULE_SET, text: str | None = None) -> RuleSet:
    """Load a built-in rule set by name, or a rule file, whose content may be given as `text`."""
    document, text = read_document(source, text)
    is_builtin = str(source) in BUILTIN_RULE_SETS
    origin = (str(source), None) if is_builtin else (str(Path(source).absolute()), text)
    if "extends" in document:
        document = merge_with_base(document, source)
    try:
        return _build_rule_set(document, *origin)
    except InputError as error:
        raise InputError(f"{source}: {error}", code=error.code) from error


def _build_rule_set(document: dict[str, Any], source: str, text: str | None) -> RuleSet:
    if not document.get("field") or not any(
        "cell_type" in entry for entry in document.get("rule", [])
    ):
        raise InputError(
            "A rule set requires a [[field]] and a [[rule]] with a cell_type, "
            'or extends = "mixtruth".',
            code="empty_rule_set",
        )
    terms = document.get("terms", {})
    new_types = {
        name: DEFAULT_TREE.require_cell_type(parent) if parent else ""
        for name, parent in document.get("cell_types", {}).items()
        if name not in DEFAULT_TREE
    }
    roles = tuple(
        Role(
            entry["role"],
            _build_pattern(entry["tags"], terms),
            entry["weight"],
            entry.get("read_tag", False),
        )
        for entry in document["field"]
    )
    rules = []
    for entry in document["rule"]:
        try:
            overlap = entry.get("overlap", document.get("overlap", False))
            rules.append(_build_rule(entry, terms, roles, new_types, overlap))
        except InputError as error:
            raise InputError(f"rule {entry['id']!r}: {error}", code=error.code) from error
    ids = [rule.id for rule in rules]
    if duplicate_ids := sorted({name for name in ids if ids.count(name) > 1}):
        raise InputError(
            f"Rule ids must be unique, but {format_examples(duplicate_ids)} repeat.",
            code="duplicate_rule_id",
        )
    rewrites = tuple(
        (_build_pattern(entry["pattern"], terms), entry["to"])
        for entry in document.get("rewrite", [])
    )
    for pattern, replacement in rewrites:
        try:
            pc.replace_substring_regex(pa.array([""]), pattern, replacement)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"cannot rewrite to {replacement!r}: {error}.", code="invalid_rewrite"
            ) from error
    digest = hashlib.sha256(repr(document).encode()).hexdigest()[:8]
    version, uses_ontology = f"{document['name']}@{digest}", document.get("ontology", False)
    return RuleSet(version, roles, rewrites, tuple(rules), new_types, uses_ontology, source, text)


def _build_rule(
    entry: dict[str, Any],
    terms: dict[str, str],
    roles: tuple[Role, ...],
    new_types: dict[str, str],
    overlap: bool,
) -> Rule:
    effects = [effect for effect in get_args(Effect) if effect in entry]
    if len(effects) != 1:
        raise InputError(
            f"specify exactly one of {', '.join(get_args(Effect))}.", code="invalid_rule_effect"
        )
    [effect] = effects

    def resolve_types(names: list[str]) -> tuple[str, ...]:
        try:
            return tuple(
                name if name in new_types else DEFAULT_TREE.require_cell_type(name)
                for name in names
            )
        except InputError as error:
            raise InputError(
                f"{error} Declare a new type under [cell_types].", code=error.code
            ) from error

    names = [role.name for role in roles]
    included_roles = entry.get("roles") or [role.name for role in roles if role.weight > 0]
    included_roles, excluded_roles = (
        included_roles + entry.get("also_roles", []),
        entry.get("not_roles", []),
    )
    for role in included_roles + excluded_roles:
        if role not in names:
            raise build_unknown_name_error("role", role, dict.fromkeys(names))
    for species in set(entry.get("not_species", [])) - set(get_args(Species)):
        raise build_unknown_name_error("species", species, get_args(Species))
    pattern = _build_pattern(entry["pattern"], terms)
    if pc.match_substring_regex(pa.array([""]), pattern)[0].as_py():
        raise InputError(
            "its pattern matches the empty string. Remove any stray | or *.",
            code="pattern_matches_empty",
        )
    types_by_effect = {"cell_type": [entry[effect]], "refines": entry[effect]}
    return Rule(
        id=entry["id"],
        pattern=pattern,
        unless=_build_pattern(entry["unless"], terms) if "unless" in entry else None,
        roles=frozenset(included_roles) - frozenset(excluded_roles),
        effect=effect,
        cell_types=resolve_types(types_by_effect.get(effect, entry.get("only", []))),
        reason="" if effect in types_by_effect else entry[effect],
        replaces=resolve_types(entry.get("replaces", [])),
        weak=entry.get("weak", False),
        overlap=overlap,
        not_species=tuple(entry.get("not_species", [])),
    )


def _build_pattern(alternatives: str | list[str], terms: dict[str, str]) -> str:
    """Join `alternatives` into one case-insensitive RE2 pattern, with each <term> expanded."""

    def expand_term(match: re.Match[str]) -> str:
        if match[1] not in terms:
            raise build_unknown_name_error("term", match[1], terms)
        return f"(?:{terms[match[1]]})"

    joined = alternatives if isinstance(alternatives, str) else "|".join(alternatives)
    pattern = "(?i:" + re.sub(r"(?<!\?P)<(\w+)>", expand_term, joined) + ")"
    try:
        pc.match_substring_regex(pa.array([""]), pattern)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{error}. Patterns are RE2, which has no lookaround: "
            "use `unless` or an `ignore` rule.",
            code="invalid_pattern",
        ) from error
    return pattern
