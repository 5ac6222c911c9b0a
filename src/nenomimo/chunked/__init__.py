"""The histogram models on dask and zarr arrays, a chunk at a time."""
