"""The weighted histogram, which is all that a family ever sees of an image."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nenomimo.core.image.orientation import Orientation
from nenomimo.core.kernels.jit import Array
from nenomimo.core.tissue.lattice import Lattice, OverPieces, find_lattice, map_pieces, over_pieces

FIT_LEVELS = 256  # 8-bit data is fitted exactly
_LARGEST_STEP = 0.1  # in deviations of the data
_EDGE = 8  # levels that show the density next to an end


@dataclass(frozen=True)
class Histogram:
    """Voxel counts at the levels of a lattice."""

    lattice: Lattice
    counts: Array  # (levels,)

    @classmethod
    def of(cls, over: OverPieces) -> Histogram:
        """Sum the histograms of all pieces of the data."""
        lattice = find_lattice(over)
        return cls(lattice, over(lattice.counts, np.add))

    @cached_property
    def _moments(self) -> tuple[float, float]:
        levels = np.arange(self.counts.size)
        mean = np.average(levels, weights=self.counts)
        return mean, np.sqrt(np.average((levels - mean) ** 2, weights=self.counts)) or 1.0

    @property
    def mean(self) -> float:
        """The intensity that standardises to 0."""
        return self.lattice.low + self._moments[0] * self.lattice.step

    @property
    def deviation(self) -> float:
        """The image's units in one standardised unit."""
        return self._moments[1] * self.lattice.step

    @cached_property
    def positions(self) -> Array:
        """The standardised intensity of each level."""
        return (np.arange(self.counts.size) - self._moments[0]) / self._moments[1]

    @property
    def intensities(self) -> Array:
        """Each level in the image's units."""
        return self.lattice.low + np.arange(self.counts.size) * self.lattice.step

    @property
    def distinct(self) -> int:
        """The number of occupied levels."""
        return int(np.count_nonzero(self.counts))

    @cached_property
    def width_floor(self) -> float:
        """Half the least step between levels: no level can then get a probability above 1."""
        steps = np.diff(self.coarse[0])
        least = (steps[1:-1] if self.distinct > FIT_LEVELS else steps).min(initial=1.0)
        # A few flat greys far apart are a drawing's classes, not the steps of a measurement.
        return float(min(least, _LARGEST_STEP)) / 2

    @cached_property
    def coarse(self) -> tuple[Array, Array]:
        """Positions and counts for fitting: few levels, and clipped tails spread out again."""
        occupied = self.counts > 0
        y, counts = _merged(self.positions[occupied], self.counts[occupied].astype(np.float64))
        for _ in range(2):
            y, counts = _unclipped(-y[::-1], counts[::-1])
        return y, np.ascontiguousarray(counts)


class Quantised(NamedTuple):
    """An image as its histogram, and each voxel's level in it: 0 outside the mask."""

    histogram: Histogram
    levels: Array

    @classmethod
    def of(cls, image: Array, mask: Array) -> Quantised:
        """The voxels of an image inside a mask."""
        values = image[mask]
        histogram, levels = Histogram.of(over_pieces(values)), np.zeros(mask.shape, np.uint16)
        levels[mask] = np.concatenate(map_pieces(histogram.lattice.levels, values))
        return cls(histogram, levels)

    def canonical_orientation(self) -> Orientation:
        """One that the content decides, so that even an array's own order changes no result."""
        levels = self.levels
        planes = levels.sum(axis=2, dtype=np.int64), levels.sum(axis=0, dtype=np.int64)
        sums = planes[0].sum(axis=1), planes[0].sum(axis=0), planes[1].sum(axis=0)
        moments = [int(along @ (2 * np.arange(along.size) - along.size + 1)) for along in sums]
        order = sorted(range(3), key=lambda axis: (levels.shape[axis], abs(moments[axis])))
        return Orientation.of(order, [moments[axis] < 0 for axis in order])


def _merged(y: Array, counts: Array) -> tuple[Array, Array]:
    """Pool neighbouring levels. Bins that follow the cube root of the counts lose the least."""
    if y.size <= FIT_LEVELS:
        return y, counts
    effort = np.cumsum(np.cbrt(counts[1:-1] * np.gradient(y)[1:-1] ** 2))
    inner = 1 + np.floor(effort / effort[-1] * (FIT_LEVELS - 3))
    # The end levels stay apart: they may be spikes of clipped values.
    _, group = np.unique(np.concatenate([[0], inner, [FIT_LEVELS]]), return_inverse=True)
    pooled = np.bincount(group, counts)
    return np.bincount(group, counts * y) / pooled, pooled


def _unclipped(y: Array, counts: Array) -> tuple[Array, Array]:
    """Spread a spike at the last level into the tail that saturation cut off.

    A spike too large to be such a tail is a class of its own, and stays.
    """
    if y.size < 4 * _EDGE:
        return y, counts
    before = counts[-1 - _EDGE : -1]
    length = counts[-1] * (y[-1] - y[-1 - _EDGE]) / before.sum()
    if counts[-1] < max(3 * before.max(), 2 * _EDGE) or length > 1:
        return y, counts
    # An exponential tail that carries on at the density before the spike, in equal shares.
    parts = 2 * _EDGE
    tail = y[-1] - length * np.log1p(-(np.arange(parts) + 0.5) / parts)
    shares = np.diff(np.rint(np.linspace(0, counts[-1], parts + 1)))
    return np.concatenate([y[:-1], tail]), np.concatenate([counts[:-1], shares])
