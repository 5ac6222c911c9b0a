"""What an accepted outline, a stroke of the brush or a clean-up does to an array of labels."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import (
    Box,
    bounding_box,
    box_of,
    corner,
    overlap,
    sides,
    whole_box,
    within,
)
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.morphology import fill_holes, main_parts
from nenomimo.core.image.scheme import Scheme
from nenomimo.core.kernels.jit import Array

_ISLAND = 0.1  # of the largest part's size


@dataclass(frozen=True)
class Pen:
    """A label, and what it may be painted over. Each method returns the labels as they become."""

    label: int
    over: int | None = 0  # unlabelled voxels, one label, or None for all
    scheme: Scheme = field(default_factory=Scheme)

    def region(self, labels: Array) -> Array:
        """The label's voxels, with those of the labels that nest in it."""
        return np.isin(labels, self.scheme.within(self.label))

    def added(self, labels: Array, mask: Array) -> Array:
        """A label may always go over those that it nests in."""
        if self.label > np.iinfo(labels.dtype).max:
            raise InputError(f"That layer holds {labels.dtype}, which has no label {self.label}.")
        if self.over is not None:
            around = [] if self.over else self.scheme.around(self.label)
            mask = mask & np.isin(labels, [self.over, *around])
        return np.where(mask, labels.dtype.type(self.label), labels)

    def subtracted(self, labels: Array, mask: Array) -> Array:
        """What a label gives up goes to the one that it nests in."""
        around = labels.dtype.type(next(iter(self.scheme.around(self.label)), 0))
        return np.where(mask & self.region(labels), around, labels)

    def replaced(self, labels: Array, old: Array, mask: Array) -> Array:
        """With `mask` in the place of the part `old`. What both hold stays as it is."""
        return self.added(self.subtracted(labels, old & ~mask), mask & ~self.region(labels))

    def without_holes(self, labels: Array) -> Array:
        """With what the label encloses."""
        region = self.region(labels)
        filled = fill_holes(region.reshape((1, *region.shape)[-3:])).reshape(region.shape)
        return self.added(labels, filled & ~region)

    def without_islands(self, labels: Array) -> Array:
        """Without the parts that are under a tenth of the largest."""
        return self.subtracted(labels, ~main_parts(self.region(labels), _ISLAND))

    def thresholded(self, labels: Array, image: Array, low: float, high: float) -> Array:
        """With the label only where the image lies in a range."""
        return self.subtracted(labels, (labels == self.label) & ~((low <= image) & (image <= high)))


def drawn_slices(region: Array) -> tuple[int, list[int]]:
    """The axis across the slices on which a region was painted, and those slices."""
    if region.ndim != 3 or not region.any():
        raise InputError("Paint this label on two or more slices of a volume first.")
    box = bounding_box(region)
    used = [region[box].any(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    # A painted slice is thin, so most of the region's surface faces along the axis across it.
    faces = [np.count_nonzero(np.diff(region[box], axis=a, prepend=False)) for a in range(3)]
    axis = int(np.argmax(faces))
    if ndimage.label(used[axis])[1] < 2:
        raise InputError("There is no gap to fill: paint this label on slices that lie apart.")
    return axis, (box[axis].start + np.flatnonzero(used[axis])).tolist()


def brushed(path: Array, across: int | None, width: float, grid: Grid) -> tuple[Box, Array]:
    """The voxels under a round brush of some mm that is drawn along a path (n, axes) on a slice."""
    steps = [1e6 if axis == across else step for axis, step in enumerate(grid.spacing)]
    reach = (width / 2 // np.array(steps)).astype(int)
    wide = box_of(np.vstack([path - reach, path + reach]))
    if min(sides(box := overlap(wide, whole_box(grid.shape)))) == 0:
        raise InputError("That is outside the image.")
    free = np.ones(sides(wide), bool)
    free[*(path - corner(wide)).T] = False
    return box, (ndimage.distance_transform_edt(free, steps) <= width / 2)[within(box, wide)]
