"""Statistical tests of estimates against sample variables."""
