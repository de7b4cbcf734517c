"""Readers of truth, prediction and sample tables."""
