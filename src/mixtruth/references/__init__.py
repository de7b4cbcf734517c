"""The data that algorithms take: published, built-in, trained or from a file."""
