"""Metrics, ranking, and the statistics of the Challenge's studies."""
