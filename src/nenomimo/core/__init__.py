"""The algorithms: arrays in, arrays out, on numpy, scipy and numba alone."""
