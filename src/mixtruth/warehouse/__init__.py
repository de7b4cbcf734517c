"""The DuckDB warehouse: all SQL, the SQLModel classes and migrations."""
