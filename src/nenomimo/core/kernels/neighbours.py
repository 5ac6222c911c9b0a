"""The mask as rows of a flat, padded grid, on which a neighbour is a fixed offset away."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array
from nenomimo.core.kernels.lanes import LANES, aligned_zeros
from nenomimo.core.work import chunk_slices, parallel_map

_CHUNK = 1 << 17  # voxels in one thread's task


class Neighbourhood(NamedTuple):
    """Offsets on the flat grid, and a weight for each: the least distance over its own."""

    offsets: Array
    weights: Array
    ahead: int  # to the row that is swept next. Rows are too short for the cache to foresee it.


@dataclass(frozen=True)
class Rows:
    """The extent of a mask along its last axis, in an order that makes updates in place safe.

    Even planes come before odd ones, and a plane's even rows before its odd ones. Planes of one
    parity never touch, so threads can share them out and always get the same result.
    """

    shape: tuple[int, ...]  # of the mask
    padded: tuple[int, ...]  # with a margin; each row is a whole number of LANES
    phases: list[list[Array]]  # for each parity, chunks of rows (n, 2): start and stop
    margin: int

    @classmethod
    def of(cls, mask: Array, margin: int = 1) -> Rows:
        """The rows of a 3D mask."""
        nz, ny, nx = mask.shape
        deep = margin * (nz > 1)
        padded = (nz + 2 * deep, ny + 2 * margin, -(-(nx + margin) // LANES) * LANES)
        z, y = np.nonzero(mask.any(axis=2))
        first = mask.argmax(axis=2)[z, y] // LANES
        stop = -((np.ascontiguousarray(mask[..., ::-1]).argmax(axis=2)[z, y] - nx) // LANES)
        origin = LANES + ((z + deep) * padded[1] + y + margin) * padded[2]
        rows = np.column_stack([origin + first * LANES, origin + stop * LANES])
        plane = z if deep else y  # the rows of a 2D image are its planes
        phases = []
        for parity in (0, 1):
            chosen = np.flatnonzero(plane % 2 == parity)
            chosen = chosen[np.lexsort((y[chosen] % 2, plane[chosen]))]
            so_far = np.cumsum(np.bincount(plane[chosen], np.diff(rows[chosen])[:, 0]))
            cuts = np.flatnonzero(np.diff(so_far[plane[chosen]] // _CHUNK)) + 1
            phases.append(np.split(rows[chosen], cuts))
        return cls(mask.shape, padded, phases, margin)

    @property
    def width(self) -> int:
        """The length of a buffer that holds any row."""
        return self.padded[2]

    def zeros(self, dtype: type, *leading: int) -> Array:
        """A flat grid, or a stack of them, whose rows start on cache lines."""
        return aligned_zeros((*leading, int(np.prod(self.padded)) + 2 * LANES), dtype)

    def view(self, flat: Array) -> Array:
        """The mask's box within a flat grid, or a stack of them."""
        nz, ny, nx = self.shape
        grid = flat[..., LANES:-LANES].reshape(*flat.shape[:-1], *self.padded)
        deep = self.margin * (nz > 1)
        return grid[..., deep : nz + deep, self.margin : ny + self.margin, :nx]

    def places(self, positions: Array) -> Array:
        """Positions on the flat grid as indices (3, n) into the mask."""
        margins = [[self.margin * (self.shape[0] > 1)], [self.margin], [0]]
        return np.array(np.unravel_index(positions - LANES, self.padded)) - margins

    def flatten(self, array: Array) -> Array:
        """An array of the mask's shape as a flat grid."""
        flat = self.zeros(array.dtype.type)
        self.view(flat)[...] = array
        return flat

    def neighbourhood(self, spacing: tuple[float, ...], order: int) -> Neighbourhood:
        """The neighbours that differ along at most `order` axes."""
        moves = np.array([m for m in self.moves() if 0 < np.count_nonzero(m) <= order])
        distances = np.linalg.norm(moves * spacing, axis=1)
        weights = (distances.min() / distances).astype(np.float32)
        return Neighbourhood(self.offsets(moves), weights, 2 * self.width)

    def moves(self) -> Array:
        """Every step (n, 3) that the margin allows, and no step at all."""
        steps = range(-self.margin, self.margin + 1)
        return np.array([*product(*(steps if n > 1 else (0,) for n in (*self.shape[:2], 2)))])

    def offsets(self, moves: Array) -> Array:
        """Steps (n, 3) as offsets on the flat grid."""
        return moves @ (self.padded[1] * self.padded[2], self.padded[2], 1)

    def sweep[T](self, function: Callable[[Array], T]) -> list[T]:
        """Apply a function to every chunk of rows, one parity after the other."""
        return [result for phase in self.phases for result in parallel_map(function, phase)]


def look_up(table: Array, levels: Array, into: Array | None = None) -> Array:
    """table[levels] for a contiguous array of levels, on threads."""
    flat, out = levels.reshape(-1), np.empty(levels.size, table.dtype) if into is None else into
    parallel_map(
        lambda part: table.take(flat[part], out=out[part], mode="clip"),
        chunk_slices(flat.size, _CHUNK),
    )
    return out.reshape(levels.shape)
