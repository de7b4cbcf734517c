"""Purified profiles and single cells: labels, pooling and marker checks."""
