import csv
import io
import json
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.errors import DownloadError, InputError, NotApplicableError
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.translation import load_published_translation
from mixtruth.methods.registry import get_method, list_methods
from mixtruth.references import archive, published
from mixtruth.references.lookup import load_reference
from mixtruth.references.reference import Reference
from tests.assertions import raises_code


@pytest.fixture
def cache_directory(monkeypatch, tmp_path, shared):
    monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_pinned_files_are_in_the_mirror(shared):
    with (shared / "mirror" / "MANIFEST.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        mirrored_files = {(row["repo"], row["commit"], row["path"], row["sha256"]) for row in rows}
    references = [x for method in list_methods() for x in method.published_references.values()]
    assert {file for reference in references for file in reference.files} <= mirrored_files


@pytest.mark.parametrize(
    "name", [path.stem for path in (DATA_DIRECTORY / "translations").glob("*.tsv")]
)
def test_translations_use_tree_nodes_and_totals_include_subtypes(name):
    translation = load_published_translation(name)
    assert set(translation) <= set(DEFAULT_TREE)
    if name not in ("xcell", "mcp_counter", "mmcp_counter", "estimate"):  # Scores do not add up.
        for node, outputs in translation.items():
            for parent in set(DEFAULT_TREE.get_ancestors(node)) & set(translation):
                assert set(outputs) <= set(translation[parent])


def test_caches_conversion_and_rebuilds_corrupt_cache(cache_directory, monkeypatch, tmp_path):
    first = load_reference(get_method("abis"), "published")
    (cache_path,) = (cache_directory / "references").iterdir()
    cache_path.write_bytes(cache_path.read_bytes()[:100])
    published._load_through_cache.cache_clear()
    assert load_reference(get_method("abis"), "published").digest == first.digest
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path / "gone"))
    published._load_through_cache.cache_clear()
    assert load_reference(get_method("abis"), "Published").digest == first.digest
    assert first.sources == ("monaco_means",)


def test_tolerates_unwritable_cache(cache_directory):
    cache_directory.write_text("a file instead of a directory")
    assert len(load_reference(get_method("mcp_counter"), "published").tables["markers"]) == 111


def test_epic_requires_licence_before_download(cache_directory):
    with raises_code(
        "licence_not_accepted", "non-commercial", "--accept-licence", error_type=InputError
    ):
        load_reference(get_method("epic"), "TRef")
    with raises_code(
        "mirror_file_unreadable", "TRef.rda", error_type=DownloadError
    ):  # It may not be mirrored.
        load_reference(get_method("epic"), "tref", accept_licence=True)


@pytest.mark.parametrize(
    ("method", "spec", "error", "code", "named_value"),
    [
        ("cibersort", None, InputError, "reference_required", "LM22"),
        ("cibersort", "published", NotApplicableError, "reference_not_available", "LM22"),
        ("epic", "published", NotApplicableError, "reference_not_available", "tref"),
        ("abis", "builtin", NotApplicableError, "reference_not_available", "'published'"),
        ("xcell", "missing.txt", InputError, "reference_not_found", "'missing.txt'"),
    ],
)
def test_does_not_substitute_missing_reference(method, spec, error, code, named_value):
    with raises_code(code, named_value, error_type=error):
        load_reference(get_method(method), spec)


def test_archive_round_trip_preserves_content(shared, tmp_path):
    original = load_reference(get_method("quantiseq"), "published")
    path = tmp_path / "copy.mixref"
    path.write_bytes(archive.pack_references([original]))
    copy = load_reference(get_method("quantiseq"), path)
    assert (copy.digest, copy.sources, copy.credits) == (
        original.digest,
        original.sources,
        original.credits,
    )
    with raises_code("method_not_trained", "quantiseq", "epic", error_type=NotApplicableError):
        load_reference(get_method("epic"), path)


@pytest.mark.parametrize(
    ("manifest", "code"),
    [
        ('{"format_version": 99}', "unsupported_reference_format"),
        ("[]", "corrupt_reference"),
        ("{", "corrupt_reference"),
    ],
)
def test_rejects_unreadable_archive(tmp_path, manifest, code):
    with zipfile.ZipFile(tmp_path / "a.mixref", "w") as file:
        file.writestr("manifest.json", manifest)
    with raises_code(code, error_type=InputError):
        load_reference(get_method("epic"), tmp_path / "a.mixref")


def test_download_error_suggests_builtin_without_substituting_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path))
    monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path))
    with raises_code("mirror_file_unreadable", "xcell:builtin", error_type=DownloadError):
        load_reference(get_method("xcell"), "published")


def build_marker_reference(genes, **fields):
    markers = pd.DataFrame({"cell_type": "b", "gene": genes})
    return Reference("test", "mcp_counter", {"markers": markers}, **fields)


def test_archive_stores_species_and_tree():
    tree = DEFAULT_TREE.extend([CellType("clone", "Clone", parent="b", aliases=("c1",))])
    original = build_marker_reference(["CD19"], species="rat", tree=tree)
    copy = archive.unpack_reference(archive.pack_references([original]), "mcp_counter")
    assert (copy.species, copy.tree, copy.digest) == ("rat", tree, original.digest)
    assert copy.digest != replace(original, tree=DEFAULT_TREE).digest


@pytest.mark.parametrize(
    ("genes", "expected_species"),
    [(["CD19", "MS4A1"], "human"), (["Cd19", "Ms4a1"], "mouse"), (["id_1", "id_2"], None)],
)
def test_format_1_gets_inferred_species_and_default_tree(genes, expected_species):
    original, buffer = build_marker_reference(genes), io.BytesIO()
    entry = {
        "name": "old",
        "tables": ["markers"],
        "translation": None,
        "sources": [],
        "credits": "",
    }
    with zipfile.ZipFile(buffer, "w") as file:
        manifest = {"format_version": 1, "methods": {"mcp_counter": entry}}
        file.writestr("manifest.json", json.dumps(manifest))
        file.writestr("mcp_counter/markers.parquet", original.tables["markers"].to_parquet())
    reference = archive.unpack_reference(buffer.getvalue(), "mcp_counter")
    assert (reference.species, reference.digest) == (expected_species, original.digest)
    assert reference.tree is DEFAULT_TREE
