"""The run engine: entrants, cached runs and their execution."""
