"""A part of a 3D scan, stretched onto the few cells that the network sees, and the way back."""

from dataclasses import dataclass, replace

import numpy as np

from nenomimo.core.image.boxes import Box, corner, overlap, sides, within
from nenomimo.core.image.filters import along, resized, resizing, tents
from nenomimo.core.kernels.jit import Array
from nenomimo.core.work import chunk_slices

CELLS, FLAT_CELLS = (32, 32, 32), (1, 64, 64)
MARGIN = 1.32  # the side of a crop over that of the box in its middle
LOOSE = 1.43  # the same around an outline, which may yet grow
_SLAB = 1 << 21  # voxels
_FEWEST = 4  # voxels along an axis


@dataclass(frozen=True)
class Patch:
    """Values on a box of a scan."""

    box: Box
    values: Array

    def on(self, box: Box, fill: float) -> Array:
        """The values on another box, with `fill` where there are none."""
        out, shared = np.full(sides(box), fill, self.values.dtype), overlap(box, self.box)
        out[within(shared, box)] = self.values[within(shared, self.box)]
        return out


@dataclass(frozen=True)
class Crop:
    """Whole voxels of a scan, and the number of cells that they are divided into."""

    box: Box
    cells: tuple[int, ...]

    @classmethod
    def at(cls, centre: Array, lengths: Array, shape: tuple[int, ...]) -> Crop:
        """Of some lengths in voxels, as far as a scan of some shape reaches."""
        half = np.maximum(lengths, _FEWEST) / 2
        low = np.clip(np.rint(centre + 0.5 - half), 0, np.subtract(shape, 1)).astype(int)
        high = np.clip(np.rint(centre + 0.5 + half), low + 1, shape).astype(int)
        box = tuple(map(slice, low.tolist(), high.tolist()))
        return cls(box, FLAT_CELLS if shape[0] == 1 else CELLS)

    @classmethod
    def around(cls, box: Box, shape: tuple[int, ...], margin: float | Array = MARGIN) -> Crop:
        """With a box in its middle, and a voxel or more on each side."""
        lengths = np.array(sides(box))
        return cls.at(
            corner(box) + (lengths - 1) / 2, np.maximum(lengths * margin, lengths + 2), shape
        )

    @property
    def steps(self) -> Array:
        """The voxels in a cell, along each axis."""
        return np.divide(sides(self.box), self.cells)

    def centres(self, axis: int) -> Array:
        """Where the cells lie, as voxel indices."""
        return self.box[axis].start + (np.arange(self.cells[axis]) + 0.5) * self.steps[axis] - 0.5

    def cells_at(self, points: Array) -> Array:
        """Voxel indices (n, 3) as positions among the cells."""
        return (points - corner(self.box) + 0.5) / self.steps - 0.5

    def refined(self, most: int) -> Crop:
        """With a cell for each voxel or, if that is over some number, about that many."""
        lengths = np.array(sides(self.box))
        limit = int(lengths.max())
        while np.minimum(lengths, limit).prod() > most:
            limit -= 1 + limit // 50
        return replace(self, cells=tuple(np.minimum(lengths, limit).tolist()))

    @property
    def sparse(self) -> Box:
        """The voxels that `sample` needs: a few for each cell, however large the box."""
        strides = np.maximum(self.steps // 2, 1).astype(int).tolist()
        return tuple(
            slice(s.start + n // 2, s.stop, n) for s, n in zip(self.box, strides, strict=True)
        )

    def sample(self, values: Array) -> Array:
        """From the values at `sparse` to the cells, by averaging or interpolating."""
        places = (np.arange(s.start, s.stop, s.step) for s in self.sparse)
        widths = np.maximum(0.8 * self.steps, 1)
        return along(values, [*map(tents, map(self.centres, range(3)), places, widths)])

    def sample_patch(self, patch: Patch, fill: float) -> Array:
        """A patch at the cells."""
        inner = zip(self.sparse, self.box, strict=True)
        sparse = tuple(slice(s.start - whole.start, None, s.step) for s, whole in inner)
        return self.sample(patch.on(self.box, fill)[sparse])

    def sample_cells(self, values: Array, source: Crop) -> Array:
        """From another crop's cells to these, with 0 beyond that crop."""
        matrices = []
        for axis, side in enumerate(source.box):
            at, step = self.centres(axis), source.steps[axis]
            weights = tents(at, source.centres(axis), max(0.8 * self.steps[axis], step))
            matrices.append(weights * ((side.start - 0.5 <= at) & (at <= side.stop - 0.5))[:, None])
        return along(values, matrices)

    def spread_bytes(self, values: Array) -> Patch:
        """`spread` for values from 0 to 255, in slabs, as there may be very many voxels."""
        out = np.empty(sides(self.box), np.uint8)
        first, *others = map(resizing, values.shape, out.shape)
        for slab in chunk_slices(len(out), max(_SLAB // out[0].size, 1)):
            out[slab] = along(values, [first[slab], *others]) + 0.5
        return Patch(self.box, out)

    def spread(self, values: Array) -> Patch:
        """From the cells to the voxels."""
        return Patch(self.box, resized(values, sides(self.box)))
