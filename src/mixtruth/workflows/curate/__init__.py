"""Workflows from GEO annotations to reviewed purified profiles."""
