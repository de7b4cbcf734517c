"""The documented examples of each release run in this version."""

import pytest

from tests.released import examples

SAVED_PAGES = [
    pytest.param(page_name, blocks, id=f"{path.stem}-{page_name}")
    for path in sorted(examples.BLOCKS_DIRECTORY.glob("*.json"))
    for page_name, blocks in examples.load_blocks(path).items()
]


def is_subsequence(items, sequence):
    iterator = iter(sequence)
    return all(item in iterator for item in items)


@pytest.mark.parametrize(("page_name", "blocks"), SAVED_PAGES)
def test_saved_blocks_run(page_name, blocks, tmp_path, monkeypatch, request):
    """Blocks that the current page contains, in order, are already run by tests/test_docs.py."""
    page = examples.ROOT / page_name
    current_blocks = examples.extract_blocks(page) if page in examples.list_pages() else []
    if not is_subsequence(blocks, current_blocks):
        examples.run_blocks(blocks, page_name, tmp_path, monkeypatch, request)


@pytest.mark.parametrize(
    ("sequence", "expected"), [("ab", True), ("xaxbx", True), ("ba", False), ("a", False)]
)
def test_subsequence_requires_every_item_in_order(sequence, expected):
    assert is_subsequence("ab", sequence) == expected
