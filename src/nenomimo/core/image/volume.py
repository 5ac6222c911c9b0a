"""An array together with its place in the scanner."""

from dataclasses import dataclass, field, replace

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.labels import looks_like_labels
from nenomimo.core.image.legend import Legend
from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import Record


@dataclass(frozen=True, eq=False)
class Volume:
    """An image and its place in the scanner. `read` gives it in its file's own array order.

    Parameters
    ----------
    data : ndarray
        The voxels.
    grid : Grid
        Where they lie.
    name : str
        What messages and layers call it.
    frame_axis : int, optional
        The axis of `data` that holds channels or time frames.
    is_labels : bool
        Whether its file marks it as labels.
    equal_channels : int
        The colours of a grey picture, which were read as one.
    record : Record, optional
        The settings and names of a saved result.
    legend : Legend
        What else a label file says. It is saved again with labels alone.
    source : str
        The path that it was read from.
    """

    data: Array = field(repr=False)
    grid: Grid
    name: str = ""
    frame_axis: int | None = None
    is_labels: bool = False
    equal_channels: int = 1
    record: Record | None = None
    legend: Legend = field(default=Legend(), repr=False)
    source: str = field(default="", repr=False)

    @classmethod
    def framed(cls, data: Array, grid: Grid) -> Volume:
        """Data whose axes past the grid's, if they have any length, are frames."""
        ndim = len(grid.shape)
        if data.size == np.prod(grid.shape):
            return cls(data.reshape(grid.shape), grid)
        return cls(data.reshape(*grid.shape, -1, order="F"), grid, frame_axis=ndim)

    @property
    def affine(self) -> Array:
        """The 4 x 4 matrix from spatial indices to RAS+ millimetres."""
        return self.grid.affine

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres for each axis of `data`: 1 for frames, and where the file gives none."""
        steps = list(self.grid.spacing)
        if self.frame_axis is not None:
            steps.insert(self.frame_axis, 1.0)
        return tuple(steps)

    @property
    def holds_labels(self) -> bool:
        """Whether its file marks it as labels, or its voxels look like them."""
        return self.is_labels or (
            isinstance(self.data, np.ndarray) and looks_like_labels(self.data)
        )

    @property
    def frames(self) -> int:
        """The number of channels or time frames."""
        return 1 if self.frame_axis is None else self.data.shape[self.frame_axis]

    def frame(self, index: int) -> Volume:
        """One channel or time frame.

        Parameters
        ----------
        index : int
            Counted from 0.

        Returns
        -------
        Volume
            On the same grid.
        """
        if not 0 <= index < max(self.frames, self.equal_channels):
            raise InputError(
                f"{self.name or 'The image'} has no channel {index}: "
                f"choose from 0 to {self.frames - 1}."
            )
        if self.frame_axis is None:
            return self
        data = self.data[(slice(None),) * self.frame_axis + (index,)]
        legend = self.legend.moved({index: 0}) if self.legend.layered else self.legend
        return replace(self, data=data, frame_axis=None, legend=legend)


Image = Array | Volume
