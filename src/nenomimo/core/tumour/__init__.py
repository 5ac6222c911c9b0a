"""A tumour as a whole and in its parts."""
