"""Many scans at once, on Dask. Only `process` loads the algorithms, and only workers import it."""
