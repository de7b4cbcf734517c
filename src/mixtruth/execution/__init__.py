"""Threads, Dask clusters and subprocesses."""
