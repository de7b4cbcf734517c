"""Training of the mixtruth model on simulated studies."""
