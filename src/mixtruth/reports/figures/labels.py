"""Shortening the labels of a figure without removing what distinguishes them."""

import re
from collections.abc import Iterable

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
# A token ends with its separators. An option, `key=value`, is one token.
_TOKEN = re.compile(r"[^\s,:(=]*=[^,)]*[,)\s]*|[^\s,:(_-]+[\s,:(_-]*|.")


def shorten_labels(names: Iterable[object], limit: int) -> list[str]:
    """Shorten `names` to about `limit` characters. Distinct names stay distinct.

    Names that start with the same token lose only tokens that they all have, so such a label can
    exceed `limit`. Any other name is truncated in the middle.
    """
    texts = ["".join(x if x.isprintable() else " " for x in str(name)) for name in names]
    tokens = {text: _TOKEN.findall(text) for text in texts}
    labels = {}
    for text, own in tokens.items():
        siblings = [other for other in tokens.values() if other[:1] == own[:1]]
        if len(text) <= limit:
            labels[text] = text
        elif len(siblings) == 1:
            labels[text] = f"{text[: limit // 2]}{_ELLIPSIS}{text[-(limit // 2 - 1) :]}"
        else:
            labels[text] = _elide_tokens(own, set(own).intersection(*siblings), limit)
    shortened = list(labels.values())
    return [labels[text] if shortened.count(labels[text]) == 1 else text for text in texts]


def _elide_tokens(tokens: list[str], shared_tokens: set[str], limit: int) -> str:
    """Replace `shared_tokens` after the first token by an ellipsis until the label fits."""
    parts, label = list(tokens), "".join(tokens)
    for index in range(1, len(parts)):
        if len(label) > limit and parts[index] in shared_tokens:
            parts[index] = _ELLIPSIS
            label = re.sub(f"{_ELLIPSIS}+", _ELLIPSIS, "".join(parts))
    return label
