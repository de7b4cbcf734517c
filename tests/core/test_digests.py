import pytest

from mixtruth.core.digests import compute_package_digest

RESULT_FILES = ["new_package/module.py", "data/genes/names.parquet", "methods/cli/options.py"]
IGNORED_FILES = ["cli/app.py", "reports/page.py", "tracking/ui.py", "core/__pycache__/genes.pyc"]


@pytest.fixture
def package(tmp_path):
    for name in RESULT_FILES + IGNORED_FILES:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(b"original\n")
    return tmp_path


@pytest.mark.parametrize("name", RESULT_FILES + IGNORED_FILES)
def test_digest_covers_every_file_except_presentation_code(package, name):
    original_digest = compute_package_digest(package)
    (package / name).write_bytes(b"modified\n")
    assert (compute_package_digest(package) != original_digest) == (name in RESULT_FILES)


def test_digest_ignores_line_endings_of_source_files(package):
    original_digest = compute_package_digest(package)
    (package / "new_package/module.py").write_bytes(b"original\r\n")
    assert compute_package_digest(package) == original_digest
