"""For processes that are ours alone."""

import atexit
import gc


def spare_the_collector() -> None:
    """Importing numba makes many objects that live to the end. Do not comb through them."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
