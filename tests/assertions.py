"""Assertions on error and note codes, which stay valid when a message is reworded."""

from contextlib import contextmanager

import pytest

from mixtruth.core.errors import MixtruthError


@contextmanager
def raises_code(code, *named_values, error_type=MixtruthError):
    """Expect an error with `code` whose message contains each of `named_values`."""
    with pytest.raises(error_type) as raised:
        yield raised
    assert raised.value.code == code, raised.value
    for value in named_values:
        assert str(value) in str(raised.value)


def get_codes(notes):
    return [note.code for note in notes]
