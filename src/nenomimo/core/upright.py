"""Turn a scan upright, and back, by permuting and flipping its axes without resampling."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use

from nenomimo.core.jit import Array
from nenomimo.core.volume import Grid

# From RAS+ to the axes of a radiologist's axial view: inferior, posterior, left.
_TO_VIEW = np.array([[0, 0, -1], [0, -1, 0], [-1, 0, 0]])
_AXIS_NAMES = ("inferior", "posterior", "left")


@dataclass(frozen=True)
class Upright:
    """How a grid is shown. Any axes in front of the spatial ones pass through unchanged."""

    grid: Grid
    order: tuple[int, ...]  # the file's axis behind each axis on screen
    flipped: tuple[bool, ...]
    names: tuple[str, ...]
    scale: tuple[float, ...]
    translate: tuple[float, ...]

    @classmethod
    def of(cls, grid: Grid) -> "Upright":
        """The nearest upright view, with the grid's centre at its true place."""
        ndim = len(grid.shape)
        if not grid.oriented:
            axes, names = tuple(range(ndim)), ("z", "y", "x")[-ndim:]
            return cls(grid, axes, (False,) * ndim, names, grid.spacing, (0.0,) * ndim)
        steps = _TO_VIEW @ grid.affine[:3, :ndim]
        views, order = scipy.optimize.linear_sum_assignment(
            np.abs(steps / grid.spacing), maximize=True
        )
        # A single slice faces the user, whichever way it was cut.
        first = np.argsort(np.take(grid.shape, order) > 1, kind="stable")
        views, order = views[first], order[first]
        half = (np.array(grid.shape) - 1) / 2
        centre = steps @ half + _TO_VIEW @ grid.affine[:3, 3]
        scale = np.take(grid.spacing, order)
        return cls(
            grid,
            tuple(order.tolist()),
            tuple((steps[views, order] < 0).tolist()),
            tuple(_AXIS_NAMES[view] for view in views),
            tuple(scale.tolist()),
            tuple((centre[views] - scale * half[order]).tolist()),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape on screen."""
        return tuple(self.grid.shape[axis] for axis in self.order)

    def show(self, array: Array) -> Array:
        """From the file's order to the screen's."""
        return self._flip(self._permute(array, self.order))

    def restore(self, array: Array) -> Array:
        """From the screen's order to the file's."""
        return self._permute(self._flip(array), tuple(np.argsort(self.order).tolist()))

    def _flip(self, array: Array) -> Array:
        return np.flip(array, tuple(np.flatnonzero(self.flipped) - len(self.flipped)))

    @staticmethod
    def _permute(array: Array, order: tuple[int, ...]) -> Array:
        front = array.ndim - len(order)
        return array.transpose(*range(front), *(front + axis for axis in order))
