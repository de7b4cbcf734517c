"""Deconvolution algorithms: one module each, their contract and their registry."""
