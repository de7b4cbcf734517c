"""Training steps that several algorithms share."""
