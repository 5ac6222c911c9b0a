"""What numba kernels are built from: the decorators, a vector type, and rows of neighbours."""
