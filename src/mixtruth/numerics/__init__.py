"""Solvers and kernels on arrays."""
