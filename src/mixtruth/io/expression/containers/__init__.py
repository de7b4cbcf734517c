"""Formats that store several matrices with annotations: AnnData, 10x, loom and R objects."""
