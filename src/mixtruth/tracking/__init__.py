"""The MLflow mirror and its UI."""
