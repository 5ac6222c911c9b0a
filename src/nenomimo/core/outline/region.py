"""An outline on the scan's own voxels, which corrections change a part at a time."""

from dataclasses import dataclass

import numpy as np

from nenomimo.core.image.boxes import (
    Box,
    bounding_box,
    corner,
    holds,
    overlap,
    sides,
    union,
    within,
)
from nenomimo.core.image.morphology import fill_holes
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.crop import Crop, Patch
from nenomimo.core.outline.estimate import Estimate

_SURE = 255


@dataclass(frozen=True, eq=False)
class Region:
    """A probability for each voxel, in bytes, as a liver may fill tens of millions."""

    patch: Patch
    pieces: tuple[Box, ...] = ()  # around each structure in it that was started by itself

    @classmethod
    def empty(cls) -> Region:
        """With no voxel."""
        return cls(Patch((slice(0, 1),) * 3, np.zeros((1, 1, 1), np.uint8)))

    @classmethod
    def of_mask(cls, mask: Array) -> Region:
        """A given outline."""
        if not mask.any():
            return cls.empty()
        box = bounding_box(mask)
        return cls(Patch(box, mask[box] * np.uint8(_SURE)), (box,))

    @classmethod
    def of(cls, estimate: Estimate, limit: Box | None = None) -> Region:
        """What the network found, within any limit."""
        patch, found = estimate.crop.spread_bytes(estimate.probability * _SURE), estimate.box
        if limit is not None:
            box = overlap(limit, patch.box)
            patch = Patch(box, patch.values[within(box, patch.box)])
        return cls(patch, (found,) if found else ())

    @property
    def mask(self) -> Patch:
        """The voxels that are more likely in than out."""
        return Patch(self.patch.box, self.patch.values > _SURE // 2)

    def holds(self, points: Array) -> Array:
        """Whether each of some voxels (n, 3) is in it."""
        inside = holds(self.patch.box, points)
        inside[inside] = (
            self.patch.values[*(points[inside] - corner(self.patch.box)).T] > _SURE // 2
        )
        return inside

    def on(self, crop: Crop) -> Array:
        """The probability on a crop's cells."""
        return crop.sample_patch(self.patch, 0) / np.float32(_SURE)

    def filled(self) -> Region:
        """With what it encloses."""
        mask = self.mask.values
        values = np.where(fill_holes(mask) & ~mask, _SURE, self.patch.values)
        return Region(Patch(self.patch.box, values), self.pieces)

    def changed(self, change: Estimate, sign: int, piece: Box | None) -> Region:
        """With something added or taken away. What is added widens a piece, or is a new one."""
        if (found := change.box) is None:
            return self
        part = change.crop.spread_bytes(change.probability * _SURE)
        box = union([self.patch.box, part.box]) if sign > 0 and self.pieces else self.patch.box
        box = part.box if sign > 0 and not self.pieces else box
        values, shared = self.patch.on(box, 0), overlap(box, part.box)
        if min(sides(shared)) > 0:
            old, new = values[within(shared, box)], part.values[within(shared, part.box)]
            np.maximum(old, new, out=old) if sign > 0 else np.minimum(old, _SURE - new, out=old)
        pieces = self.pieces
        if sign > 0:
            pieces = (*(each for each in pieces if each != piece), union([found, piece or found]))
        return Region(Patch(box, values), pieces)
