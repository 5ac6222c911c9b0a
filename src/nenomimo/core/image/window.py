"""The part of the user's array that the algorithms work on, and the way back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, box_of, corners, sides
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.kernels.jit import Array


def spatial_axes(shape: tuple[int, ...]) -> list[int]:
    """The two or three axes of an image. Any more have length 1."""
    return sorted(np.argsort(np.equal(shape, 1), kind="stable")[:3].tolist())


@dataclass(frozen=True)
class Window:
    """A box in the user's array, seen as a 3D array."""

    shape: tuple[int, ...]  # of the user's array
    whole: Grid  # of that array, with three axes
    box: Box  # on that grid
    orientation: Orientation

    @classmethod
    def around(cls, mask: Array, grid: Grid) -> Window:
        """The smallest window that holds a mask, with its longest axis last for the kernels.

        It starts from the patient's own axes, so the order of a file's axes changes no result.
        """
        whole = grid.in_3d()
        box, patients = bounding_box(mask.reshape(whole.shape)), whole.towards(np.eye(3))
        by_length = Orientation.of(np.argsort(patients.permuted(sides(box)), kind="stable"))
        return cls(mask.shape, whole, box, patients.then(by_length))

    @cached_property
    def grid(self) -> Grid:
        """Where the window's own voxels lie."""
        return self.whole.cropped(self.box).reoriented(self.orientation)

    def view(self, array: Array) -> Array:
        """The window's part of an array of the user's shape, without a copy."""
        return self.orientation.apply(array.reshape(self.whole.shape)[self.box])

    def crop(self, array: Array) -> Array:
        """The window's part of an array, contiguous."""
        return np.ascontiguousarray(self.view(array))

    def paste(self, part: Array) -> Array:
        """An array of the user's shape, with `part` in the window and zero around it."""
        whole = np.zeros(self.shape, part.dtype)
        self.view(whole)[...] = part
        return whole

    def points(self, points: Array) -> Array:
        """Indices (n, axes) into the user's array, as indices (n, 3) into the window."""
        spatial = points[:, spatial_axes(self.shape)]
        return self.grid.indices_of(
            np.pad(spatial, ((0, 0), (0, 3 - spatial.shape[1]))), self.whole
        )

    def inner(self, box: Box) -> Window:
        """The window of a box within this one."""
        return replace(self, box=box_of(self.whole.indices_of(corners(box), self.grid)))

    def reoriented(self, orientation: Orientation) -> Window:
        """The same box, seen another way."""
        return replace(self, orientation=self.orientation.then(orientation))
