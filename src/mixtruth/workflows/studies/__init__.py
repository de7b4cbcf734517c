"""The four studies of the DREAM Challenge."""
