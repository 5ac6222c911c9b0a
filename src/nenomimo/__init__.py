"""Tissue classes and tumour outlines for MRI. Research software, not a medical device."""

import lazy_loader

# Names load on first use, so that napari and `nenomimo --help` start without numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
