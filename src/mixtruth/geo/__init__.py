"""GEO's formats and services, and the rules that label its samples."""
