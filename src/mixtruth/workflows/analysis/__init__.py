"""Workflows that test estimates against sample variables: groups, a variable and survival."""
