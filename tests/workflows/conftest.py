import pytest

from mixtruth.core.errors import MixtruthError


@pytest.fixture
def error_codes(monkeypatch):
    """Record the code of each `MixtruthError`, because the command line prints only messages."""
    codes = []
    original_init = MixtruthError.__init__

    def record_code(error, *arguments, **options):
        original_init(error, *arguments, **options)
        codes.append(error.code)

    monkeypatch.setattr(MixtruthError, "__init__", record_code)
    return codes
