"""Training of xCell references."""
