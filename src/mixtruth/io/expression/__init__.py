"""Readers of expression matrices, with inference of unit, scale and platform."""
