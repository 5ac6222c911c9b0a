"""Evenly spaced intensity levels, found from pieces of the data in a few passes.

Levels are whole numbers, so scaling or shifting an image changes nothing that follows.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.work import chunk_slices, parallel_map

MAX_LEVELS = 4096
_SURVEY_BINS = 4 * MAX_LEVELS
_TAIL = 1e-3  # the share at each end that is not trusted to set the range
_FEW_VALUES = 16  # an image with no more than these is a drawing, and has no outliers
_PIECE = 1 << 19

# Applies a function to every piece of the data (1D, float64), and merges the results two by two.
OverPieces = Callable[[Callable[[Array], Array], Callable[[Array, Array], Array]], Array]


def map_pieces(function: Callable[[Array], Array], values: Array) -> list[Array]:
    """Apply a function to pieces of a 1D array, on threads."""
    pieces = chunk_slices(max(values.size, 1), _PIECE)
    return parallel_map(lambda part: function(values[part].astype(np.float64)), pieces)


def over_pieces(values: Array) -> OverPieces:
    """Pieces of a 1D array in memory."""
    return lambda function, merge: reduce(merge, map_pieces(function, values))


class Lattice(NamedTuple):
    """Level i, from 1 to `size`, stands for `low + (i - 1) * step`. Level 0 means no voxel."""

    low: float
    step: float
    size: int

    def levels(self, values: Array) -> Array:
        """The nearest level to each of some float64 values."""
        out = np.empty(values.size, np.uint16)
        _nearest(values, self.low, self.step, self.size, out)
        return out

    def counts(self, values: Array) -> Array:
        """Voxels at levels 1 to `size`, without the outliers that lie past the ends."""
        out = np.zeros(self.size, np.int64)
        _count(values, self.low, self.step, out)
        return out


def find_lattice(over: OverPieces) -> Lattice:
    """The data's own steps if it has few enough, else fine bins over its range less outliers."""
    low, high = over(_ends, np.minimum) * (1, -1)
    while low < high:
        counts, lowest, highest = _survey(over, low, high)
        kept = _without_outliers(counts, lowest, highest)
        lowest, highest = lowest[kept], highest[kept]
        resolved = highest[-1] / 2 - lowest[0] / 2 >= high / 4 - low / 4
        low, high = lowest[0], highest[-1]
        if resolved:
            size = _own_levels(lowest, highest) or MAX_LEVELS
            return Lattice(float(low), float(high / (size - 1) - low / (size - 1)), size)
    return Lattice(float(low), 1.0, 1)


def _ends(values: Array) -> Array:
    """The least value, and minus the greatest."""
    return np.array([values.min(initial=np.inf), -values.max(initial=-np.inf)])


def _survey(over: OverPieces, low: float, high: float) -> tuple[Array, Array, Array]:
    """Count, least and greatest value of fine bins. The end bins hold what is out of range."""

    def tally(values: Array) -> Array:
        out = np.tile([0, np.inf, -np.inf], (_SURVEY_BINS + 2, 1))
        _tally(values, low, high, out)
        return out

    def merge(a: Array, b: Array) -> Array:
        return np.column_stack([a[:, 0] + b[:, 0], np.minimum(a, b)[:, 1], np.maximum(a, b)[:, 2]])

    counts, lowest, highest = over(tally, merge).T
    return counts, lowest, highest


def _without_outliers(counts: Array, lowest: Array, highest: Array) -> Array:
    """The occupied bins that lie within one span of the bulk of the data."""
    total = counts.sum()
    tail = max(_TAIL * total, min(total // 50, 10))
    first, last = np.searchsorted(np.cumsum(counts), [tail + 0.5, total - tail - 0.5])
    occupied = np.flatnonzero(counts[1:-1]) + 1
    bulk = occupied[(occupied >= first) & (occupied <= last)]
    if bulk.size <= _FEW_VALUES and np.array_equal(lowest[bulk], highest[bulk]):
        return occupied
    span = last - first + 1
    return occupied[(occupied >= first - span) & (occupied <= last + span)]


def _own_levels(lowest: Array, highest: Array) -> int | None:
    """How many even steps hold every value exactly, if the data is quantised like that."""
    if lowest.size < 2 or not np.array_equal(lowest, highest):
        return None
    gaps = np.diff(lowest / 2)
    levels = np.cumsum(np.rint(gaps / gaps.min()))
    misfit = np.abs(np.cumsum(gaps) / gaps.sum() * levels[-1] - levels).max()
    return int(levels[-1]) + 1 if levels[-1] < MAX_LEVELS and misfit < 0.25 else None


@kernel
def _tally(values: Array, low: float, high: float, out: Array) -> None:
    bins = out.shape[0] - 2
    span = high / 2 - low / 2  # halved, lest the widest floats overflow
    for value in values:
        place = min(max((value / 2 - low / 2) / span * bins, 0.0), bins - 1.0)
        index = 0 if value < low else bins + 1 if value > high else 1 + int(place)
        out[index, 0] += 1
        out[index, 1] = min(out[index, 1], value)
        out[index, 2] = max(out[index, 2], value)


@kernel
def _nearest(values: Array, low: float, step: float, size: int, out: Array) -> None:
    for i in range(values.size):
        out[i] = min(max((values[i] - low) / step, 0.0), size - 1.0) + 1.5


@kernel
def _count(values: Array, low: float, step: float, out: Array) -> None:
    for value in values:
        place = (value - low) / step + 0.5
        if 0 <= place < out.size:
            out[int(place)] += 1
