"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]

# numba's cache misses a change to a callee in another file, so cached names carry a hash of
# all the sources. Bounds checks change the code too, and are missing from numba's own key.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_STAMP = hashlib.sha256(_SOURCES + bytes(bool(numba.config.BOUNDSCHECK))).hexdigest()[:10]

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Looser arithmetic, without the flags that make NaN look finite. It is only for kernels whose
# steps are compiled into them: a callee that is linked in may be optimised one way when fresh and
# another when cached, and a Markov chain turns that last bit into other labels.
_VOXEL_OPTIONS = {"_nrt": False, "fastmath": {"contract", "reassoc", "nsz"}}


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a serial function that releases the GIL, and cache it on disk where possible."""
    function.__qualname__ += f"_{_STAMP}"
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(**_OPTIONS, **options)(function)


def voxel_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel that makes no arrays, and so need not count references, which triples its time."""
    return kernel(function, **_VOXEL_OPTIONS)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A step that only kernels call, and that is compiled into them."""
    options = _OPTIONS | _VOXEL_OPTIONS
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **options)(function)


COMPILING = "Compiling for this processor. That takes some seconds, once after installing."


class _Announcer(event.Listener):
    def __init__(self, say: Callable[[str], object]) -> None:
        self._pending = [say]

    def on_start(self, started: event.Event) -> None:
        if self._pending and _STAMP in started.data["dispatcher"].py_func.__qualname__:
            self._pending.pop()(COMPILING)

    def on_end(self, ended: event.Event) -> None:
        pass


def announcing_compilation(say: Callable[[str], object]) -> AbstractContextManager[object]:
    """Within this, the first kernel that is not in the cache has `say` explain the wait."""
    return event.install_listener("numba:compile", _Announcer(say))
