"""Write docs/cli.md from the command line's own help texts."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from mixtruth.cli.app import app

INTRODUCTION = """\
# The command line

<!-- Written by docs/cli_page.py; change the help texts instead. -->

Tables go to stdout, or to `--out`; progress and notes go to stderr. A file or pipe gets every
column at full precision, and a terminal a rounded view. Bad input exits with status 2 and one
message.

| Variable | Meaning |
|---|---|
| `MIXTRUTH_WORKSPACE` | The workspace, if `--workspace` is not given |
| `MIXTRUTH_MIRROR` | A directory to read downloads from instead of the network |
| `MIXTRUTH_CACHE` | Where downloads are kept |
| `MIXTRUTH_WAIT` | Seconds to wait for a busy warehouse (30) |
| `MLFLOW_TRACKING_URI` | A team's MLflow server, instead of the workspace's store |
| `OMP_NUM_THREADS` | The number of threads |
| `NCBI_API_KEY`, `NCBI_EMAIL`, `MIXTRUTH_NCBI` | See [curation](curation.md) |
"""
HEADER = "| Option | Meaning |\n|---|---|"
MIN_COMMON_USES = 4
ROOT = typer.main.get_command(app)


def iterate_commands(command: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from iterate_commands(child, f"{path} {name}")


def is_option(parameter: Any) -> bool:
    return parameter.opts[0].startswith("-")


def format_row(parameter: Any) -> str:
    name = " / ".join([*parameter.opts, *parameter.secondary_opts])
    help_record = parameter.get_help_record(typer.Context(ROOT))[0]
    choices = "|".join(re.findall(r"[\w-]+(?=\|)|(?<=\|)[\w-]+", help_record))
    value = "" if getattr(parameter, "is_flag", False) else parameter.metavar or choices or "VALUE"
    usage = f"{name} {value}".strip() if is_option(parameter) else name.upper()
    default = "" if parameter.default in (None, False) else f" Default: {parameter.default}."
    cells = (f"`{usage}`", f"{parameter.help or ''}{default}".strip())
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def render_page() -> str:
    commands = dict(iterate_commands(ROOT, "mixtruth"))
    rows = {
        path: {
            format_row(parameter): parameter for parameter in command.params if not parameter.hidden
        }
        for path, command in commands.items()
    }
    usage_counts = Counter(
        text for command_rows in rows.values() for text, p in command_rows.items() if is_option(p)
    )
    common_rows = [text for text, count in usage_counts.items() if count >= MIN_COMMON_USES]
    parts = [
        INTRODUCTION.strip(),
        "## Options that many commands take",
        "\n".join([HEADER, *common_rows]),
    ]
    for path, command_rows in rows.items():
        arguments = [
            parameter.name.upper() if parameter.required else f"[{parameter.name.upper()}]"
            for parameter in command_rows.values()
            if not is_option(parameter)
        ]
        parts += [f"## {' '.join([path, *arguments])}", commands[path].help.strip()]
        if specific_rows := [text for text in command_rows if text not in common_rows]:
            parts.append("\n".join([HEADER, *specific_rows]))
        if common_flags := [
            f"`{command_rows[text].opts[0]}`" for text in command_rows if text in common_rows
        ]:
            parts.append(f"Also {', '.join(common_flags)}.")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("cli.md").write_text(render_page(), encoding="utf-8")
