"""The report sections of `compare`, `associate` and `survival`."""
