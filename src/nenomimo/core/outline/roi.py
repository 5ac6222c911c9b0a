"""What an outline returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nenomimo.core.image.boxes import Box, sides
from nenomimo.core.image.diameters import diameter
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.window import Window
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Note


@dataclass(frozen=True, eq=False)
class Roi:
    """A region of interest."""

    notes: list[Note]  # among them, why the region is empty if it is
    candidates: int  # how many regions stand out; 0 unless they were looked for
    grid: Grid = field(repr=False)  # of the mask
    _part: Array = field(repr=False)
    _window: Window = field(repr=False)

    @property
    def voxel_ml(self) -> float | None:
        """The volume of one voxel, if it is known."""
        return self.grid.voxel_ml

    @property
    def calibrated(self) -> bool:
        """Whether lengths are in mm, and not in voxels."""
        return self.grid.calibrated

    @cached_property
    def mask(self) -> Array:
        """The region, as a boolean array of the image's shape."""
        return self._window.paste(self._part)

    @property
    def cropped(self) -> tuple[Box, Array]:
        """A box on `grid` around the region, and the mask within it. This is quick on any scan."""
        box = self._window.box[: len(self.grid.shape)]
        return box, self._window.orientation.inverse.apply(self._part).reshape(sides(box))

    @cached_property
    def voxels(self) -> int:
        """The number of voxels."""
        return int(np.count_nonzero(self._part))

    @property
    def volume(self) -> float | None:
        """The volume in mL; None when the size of a voxel is unknown."""
        return None if self.voxel_ml is None else self.voxels * self.voxel_ml

    @property
    def summary(self) -> str:
        """The size in words."""
        size = f"{self.voxels:,} voxels" if self.volume is None else f"{self.volume:.2f} mL"
        unit, flat = "mm" if self.calibrated else "voxels", min(self.grid.in_3d().shape) == 1
        return f"{size}, longest diameter {self.diameter:.1f} {unit}{' in 3D' * (not flat)}."

    @cached_property
    def diameter(self) -> float:
        """The longest distance in 3D between two voxels' centres: in mm, if spacing is known."""
        return diameter(self._part, self._window.grid) if self.voxels else 0.0
