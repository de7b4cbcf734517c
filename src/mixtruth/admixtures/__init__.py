"""Designs of cell fractions, and the mixing of profiles by them."""
