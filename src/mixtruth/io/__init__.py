"""File formats, downloads and public cohorts."""
