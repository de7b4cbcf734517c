"""The manual's examples run as written, and it lists every command and public name."""

import re

import pytest

import mixtruth
from docs import cli_page
from tests.released.examples import ROOT, extract_blocks, list_pages, run_blocks

PAGES = list_pages()


@pytest.mark.parametrize("page", list(filter(extract_blocks, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch, request):
    run_blocks(extract_blocks(page), page, tmp_path, monkeypatch, request)


def test_command_reference_is_up_to_date():
    actual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    assert actual == cli_page.render_page(), "run: python docs/cli_page.py"


def test_python_reference_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    methods = [name for name in vars(mixtruth.Workspace) if not name.startswith("_")]
    assert [name for name in (*mixtruth.__all__, *methods) if f"`{name}" not in text] == []


def test_architecture_page_lists_every_package():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    packages = [path.parent.name for path in (ROOT / "src/mixtruth").glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
