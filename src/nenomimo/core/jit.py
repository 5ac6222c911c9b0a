"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# numba's cache misses a change to a callee in another file, so cached names carry a hash of
# all the sources. Bounds checks change the code too, and are missing from numba's own key.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_STAMP = hashlib.sha256(_SOURCES + bytes(bool(numba.config.BOUNDSCHECK))).hexdigest()[:10]

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Enough for sums to vectorise, without the flags that make NaN look finite.
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: F, **options: Any) -> F:
    """Compile a serial function that releases the GIL, and cache it on disk where possible."""
    function.__qualname__ += f"_{_STAMP}"
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(**_OPTIONS, **options)(function)


def voxel_kernel(function: F) -> F:
    """A kernel that makes no arrays, and so need not count references, which triples its time."""
    return kernel(function, _nrt=False)


def inline(function: F) -> F:
    """A step that only kernels call, and that is compiled into them."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function)
