"""The option `--tag` of the commands that record a run."""

from typing import Annotated

import typer

from mixtruth.cli import common
from mixtruth.core.errors import InputError

TagsOption = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="KEY=VALUE", help="Stored in SQL and MLflow; repeatable."),
]


def parse_tags(tags: list[str] | None) -> dict[str, str]:
    """Parse the values of a repeated `--tag KEY=VALUE`."""
    if invalid_tags := [tag for tag in tags or () if "=" not in tag]:
        raise InputError(f"--tag takes KEY=VALUE, not {invalid_tags[0]!r}.", code="invalid_tag")
    return common.parse_settings(tags)
