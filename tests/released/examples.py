"""Extract, save and run the code blocks of the README and the documentation.

    python -m tests.released.examples

saves the blocks of the checkout as code_blocks/VERSION.json. It never overwrites a file.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import mixtruth

ROOT = Path(__file__).parents[2]
BLOCKS_DIRECTORY = Path(__file__).with_name("code_blocks")
BLOCK_PATTERN = re.compile(r"(<!-- not run -->\n)?```(sh|python|sql)\n(.*?)```", re.DOTALL)
MIRROR_PATTERN = re.compile(r"xcell|quantiseq|mcp_counter|abis|fetch")


class CodeBlock(NamedTuple):
    language: str
    code: str


def list_pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_blocks(page):
    """Return the code blocks of the Markdown file `page`, except those marked `not run`."""
    matches = BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
    return [CodeBlock(language, code) for skipped, language, code in matches if not skipped]


def run_blocks(blocks, page_name, tmp_path, monkeypatch, request):
    """Run `blocks` in order, in a directory under `tmp_path` that is laid out like a checkout.

    `page_name` is the file name in tracebacks. The other parameters are the pytest fixtures.
    """
    if any("../shared" in block.code for block in blocks):
        (tmp_path / "shared").symlink_to(request.getfixturevalue("shared"))
    elif any(MIRROR_PATTERN.search(block.code) for block in blocks):
        request.getfixturevalue("shared")  # published references are read from its mirror
    working_directory = tmp_path / "checkout"
    working_directory.mkdir()
    for name in ("curation", "experiments", "queries"):
        (working_directory / name).symlink_to(ROOT / name)
    monkeypatch.chdir(working_directory)
    monkeypatch.delenv("MIXTRUTH_WORKSPACE")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    namespace = {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, str(page_name), "exec"), namespace)
        elif language == "sql":
            assert not mixtruth.Workspace().sql(code).empty, code
        else:
            command = ["bash", "-euo", "pipefail", "-c", code]
            process = subprocess.run(command, capture_output=True, text=True, input="")
            assert process.returncode == 0, f"{code}\n{process.stderr}"


def load_blocks(path):
    """Return the blocks that `save_blocks` wrote to `path`, by relative page path."""
    pages = json.loads(path.read_text(encoding="utf-8"))
    return {name: [CodeBlock(**block) for block in blocks] for name, blocks in pages.items()}


def save_blocks():
    pages = {
        page.relative_to(ROOT).as_posix(): [block._asdict() for block in blocks]
        for page in list_pages()
        if (blocks := extract_blocks(page))
    }
    BLOCKS_DIRECTORY.mkdir(exist_ok=True)
    with (BLOCKS_DIRECTORY / f"{mixtruth.__version__}.json").open("x", encoding="utf-8") as file:
        file.write(json.dumps(pages, indent=2, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    save_blocks()
