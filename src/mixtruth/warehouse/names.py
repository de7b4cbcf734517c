"""The names under which datasets, profile sets, references and methods are stored."""

from mixtruth.core.errors import InputError

MAX_NAME_LENGTH = 200


def validate_name(name: str) -> None:
    if not name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{name[:MAX_NAME_LENGTH]!r} is not a valid name. "
            f"Use 1 to {MAX_NAME_LENGTH} printable characters.",
            code="invalid_name",
        )


def build_name_taken_error(kind: str, name: str, *, can_replace: bool = True) -> InputError:
    replace_hint = ", or add --replace (in Python, replace=True)" if can_replace else ""
    return InputError(
        f"A different {kind} is already named {name!r}. Choose another name{replace_hint}.",
        code="name_taken",
    )
