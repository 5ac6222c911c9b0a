"""How a scan is shown: as a radiologist sees it, without resampling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nenomimo.core.image.grid import Grid
from nenomimo.core.image.orientation import Orientation

_TO_VIEW = np.array([[0, 0, -1], [0, -1, 0], [-1, 0, 0]])  # from RAS+ to these:
_AXIS_NAMES = ("inferior", "posterior", "left")


@dataclass(frozen=True)
class Upright:
    """A file's grid, and the way from its axes to those on screen."""

    grid: Grid
    orientation: Orientation

    @classmethod
    def of(cls, grid: Grid) -> Upright:
        """The nearest upright view. A single slice faces the user, whichever way it was cut."""
        nearest = grid.towards(_TO_VIEW)
        thin = np.equal(nearest.permuted(grid.shape), 1) & grid.oriented
        return cls(grid, nearest.then(Orientation.of(np.argsort(~thin, kind="stable"))))

    @cached_property
    def shown(self) -> Grid:
        """The grid of the array on screen."""
        return self.grid.reoriented(self.orientation)

    @property
    def names(self) -> tuple[str, ...]:
        """Where each axis on screen runs."""
        if not self.grid.oriented:
            return ("z", "y", "x")[-len(self.grid.shape) :]
        return tuple(_AXIS_NAMES[view] for view in self.shown.nearest_axes(_TO_VIEW))

    @property
    def translate(self) -> tuple[float, ...]:
        """The shift that puts the grid's centre at its true place."""
        shown, half = self.shown, (np.array(self.shown.shape) - 1) / 2
        if not shown.oriented:
            return (0.0,) * len(shown.shape)
        centre = _TO_VIEW @ (shown.steps @ half + shown.affine[:3, 3])
        return tuple((centre[shown.nearest_axes(_TO_VIEW)] - shown.spacing * half).tolist())
