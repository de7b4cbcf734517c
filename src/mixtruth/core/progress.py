"""Progress bars on stderr, drawn only if it is a terminal."""

import sys
from collections.abc import Iterable


def track_progress[Item](
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from rich import console, markup, progress

    return progress.track(
        items,
        markup.escape(description),
        total=total,
        console=console.Console(stderr=True),
        transient=True,
    )
