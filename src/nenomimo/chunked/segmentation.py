"""Sum a histogram over chunks, fit it, and label lazily."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from nenomimo.chunked.holes import fill_holes
from nenomimo.core.anatomy.stripping import brain_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, grid_of
from nenomimo.core.image.labels import marked_in
from nenomimo.core.image.padding import padding_value, ripple_level
from nenomimo.core.image.placement import matched, placed
from nenomimo.core.image.scan import prepare
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Note
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.classes import Classes
from nenomimo.core.tissue.histogram import Histogram
from nenomimo.core.tissue.lattice import Lattice, map_pieces, over_pieces
from nenomimo.core.tissue.mixture.fitting import best_k
from nenomimo.core.tissue.mixture.models import histogram_model
from nenomimo.core.tissue.segmentation import possible_ks
from nenomimo.core.work import alone, run_to_end

_CHUNK = "16MiB"  # of an array that is not yet a dask array
_GLANCE = 256  # voxels along each axis, of the sample in which a skull is looked for


@dataclass(frozen=True, eq=False)
class LazySegmentation(Classes):
    """A result whose maps are dask arrays."""

    _inside: Any = field(repr=False)

    @property
    def labels(self) -> Any:
        """uint8: 0 outside the mask, then 1..K from dark to bright."""
        return self.fit.labels

    @cached_property
    def voxels(self) -> Array:
        """The number of voxels in each class. This reads the image once more."""
        return np.array(dask.compute(*((self.labels == int(n)).sum() for n in self.fit.numbers)))

    def probabilities(self) -> Any:
        """The probability (K, *shape) of each class."""
        return da.stack([*self.fit.probabilities()])

    def uncertainty(self) -> Any:
        """The probability that each voxel's label is not the right one."""
        return (1 - self.probabilities().max(axis=0)) * self._inside


def segment_chunks(
    image: Any, mask: Any, spacing: Any, settings: Settings
) -> LazySegmentation | None:
    """The same result as in memory, or None for what needs the whole image at once.

    That is a skull to remove, a drawing with a few flat colours, and anything that is in error.
    """
    data = _lazy(image)
    if data.ndim not in (2, 3) or data.dtype.kind not in "biuf" or not data.size:
        return None
    grid = grid_of(image, spacing)
    if settings.strip == "on":
        return None
    glance = None if mask is not None else _glance(data)
    if glance is not None and settings.strip == "auto" and _is_head(glance, data.shape, grid):
        return None
    inside, notes = _inside(data, image, mask, glance)
    histogram = Histogram.of(partial(_over_chunks, data, inside))
    if not histogram.distinct or (histogram.distinct < settings.k[0] and mask is None):
        return None
    ks = possible_ks(*settings.k, [histogram], describe(image, "image"))

    at_voxels = partial(_at_voxels, data, inside, histogram.lattice)
    choice = run_to_end(histogram_model(histogram, at_voxels, ks, settings))
    fit = run_to_end(choice.fit(best_k(choice.scores)))
    return LazySegmentation(settings, fit, grid, notes, choice, inside)


def _lazy(image: Any) -> Any:
    data = image.data if isinstance(image, Volume) else image
    return data if isinstance(data, da.Array) else da.from_array(data, chunks=_CHUNK, name=False)


def _glance(data: Any) -> Array:
    thinned = data[tuple(slice(None, None, -(-n // _GLANCE)) for n in data.shape)]
    return thinned.map_blocks(np.copy).compute()  # a view would keep its whole chunk alive


def _is_head(glance: Array, shape: tuple[int, ...], grid: Grid) -> bool:
    strides = -(-np.array(shape) // _GLANCE)
    try:
        scan = prepare(glance, None, strides * grid.spacing if grid.calibrated else None)
    except InputError:
        return False
    return brain_of(scan, "auto", masked=False).mask is not None


def _inside(data: Any, image: Any, mask: Any, glance: Array | None) -> tuple[Any, list[Note]]:
    """The mask, by the rules of `prepare`."""
    usable = da.isfinite(data)
    if glance is not None:
        if (ripples := ripple_level(glance)) is not None:
            usable &= fill_holes(usable & (data > ripples))
        elif (padding := padding_value(data)) is not None:
            usable &= fill_holes(usable & (data != padding))
        return usable, []
    lazy = replace(mask, data=_lazy(mask)) if isinstance(mask, Volume) else _lazy(mask)
    given, notes = matched(lazy, image, "mask"), list[Note]()
    if given is None:
        given, notes = placed(mask, image, "mask")
    inside = _lazy(given).rechunk(data.chunks)
    return usable & marked_in(inside), notes


def _over_chunks(
    data: Any,
    inside: Any,
    function: Callable[[Array], Array],
    merge: Callable[[Array, Array], Array],
) -> Array:
    def of_chunk(values: Array, used: Array) -> Array:
        with alone():
            return over_pieces(values[used])(function, merge)

    # Unoptimised, the two share their graph, and each chunk is read once.
    chunks = (array.to_delayed(optimize_graph=False).ravel() for array in (data, inside))
    parts = [*map(dask.delayed(of_chunk), *chunks)]
    while len(parts) > 1:
        parts = [dask.delayed(reduce)(merge, parts[i : i + 8]) for i in range(0, len(parts), 8)]
    return parts[0].compute()


def _at_voxels(data: Any, inside: Any, lattice: Lattice, table: Array) -> Any:
    meta = np.empty((0,) * data.ndim, table.dtype)
    return da.map_blocks(partial(_looked_up, table, lattice), data, inside, meta=meta)


def _looked_up(table: Array, lattice: Lattice, values: Array, inside: Array) -> Array:
    out = np.zeros(values.shape, table.dtype)
    with alone():
        out[inside] = np.concatenate(map_pieces(lambda v: table[lattice.levels(v)], values[inside]))
    return out
