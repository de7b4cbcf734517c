"""Each script starts as `python DIRECTORY/NAME.py`. Tests beside this one call their `main`."""

import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT_DIRECTORIES = ("curation", "experiments")
SCRIPTS = [
    path
    for directory in SCRIPT_DIRECTORIES
    for path in sorted((ROOT / directory).glob("*.py"))
    if "__main__" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_script_runs_as_a_file(script, monkeypatch, capsys):
    """Run `script` in this process with the `sys.path` that Python would give it."""
    search_path = [entry for entry in sys.path if Path(entry).resolve() != ROOT]
    monkeypatch.setattr(sys, "path", [str(script.parent), *search_path])
    monkeypatch.setattr(sys, "argv", [str(script), "--help"])
    for name in [name for name in sys.modules if name.partition(".")[0] in SCRIPT_DIRECTORIES]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(script), run_name="__main__")
    assert "usage:" in capsys.readouterr().out
