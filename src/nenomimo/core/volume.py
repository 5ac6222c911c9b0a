"""An array together with its place in the scanner."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.jit import Array
from nenomimo.core.label_images import looks_like_labels
from nenomimo.core.legend import Legend
from nenomimo.core.limits import check_size
from nenomimo.core.record import Record

_GRID_TOLERANCE = 0.05  # voxels; headers store positions in single precision or as short text


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels of a 2D or 3D array lie. `affine` takes indices to RAS+ millimetres."""

    shape: tuple[int, ...]
    affine: Array
    calibrated: bool = True  # the file gave a voxel size
    oriented: bool = True  # the file gave a position and directions
    header: Any = field(default=None, repr=False)  # NIfTI's qform and sform, as they were read

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or np.linalg.matrix_rank(self.affine[:3, :3]) < 3:
            raise InputError("the header gives a voxel spacing of zero, or no valid directions.")

    @classmethod
    def plain(cls, shape: tuple[int, ...], spacing: tuple[float, ...] | None = None) -> "Grid":
        """The grid of a picture or a stack of them: columns run left, rows back, slices up."""
        steps = checked_spacing(spacing, len(shape))
        directions = [(0, -1, 0), (-1, 0, 0), (0, 0, 1)]
        if len(shape) == 3:
            directions.insert(0, directions.pop())
        affine = np.eye(4)
        affine[:3, :3] = np.transpose(directions) * (*steps, 1.0)[:3]
        return cls(shape, affine, calibrated=spacing is not None, oriented=False)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres between voxels along each axis."""
        steps = np.linalg.norm(self.affine[:3, : len(self.shape)], axis=0)
        return tuple(float(f"{step:.7g}") for step in steps)

    @property
    def lacks(self) -> str:
        """What the source did not give, for formats that must hold a made-up affine instead."""
        if not self.calibrated:
            return "no voxel size" if self.oriented else "no position, no voxel size"
        return "" if self.oriented else "no position"

    def lacking(self, lacks: str) -> "Grid":
        """This grid, as it was before a file with that note was written."""
        sized = self.calibrated and "no voxel size" not in lacks
        if "no position" not in lacks:
            return replace(self, calibrated=sized)
        plain = Grid.plain(self.shape, self.spacing if sized else None)
        # Another program may have placed it since, and left the note.
        return plain if np.allclose(plain.affine, self.affine, atol=1e-4) else self

    def take(self, data: Array, source: "Grid") -> Array | None:
        """`data`, which lies on `source`, in this grid's axis order; None if the grids differ."""
        if not (self.oriented and source.oriented):
            sized = self.calibrated and source.calibrated
            ours, theirs = (
                np.transpose([g.shape, g.spacing])[np.greater(g.shape, 1), : 1 + sized]
                for g in (self, source)
            )
            if ours.shape == theirs.shape and data.size == np.prod(self.shape):
                return data.reshape(self.shape) if np.allclose(ours, theirs, rtol=1e-3) else None
            return None
        shape = np.array((*source.shape, 1)[:3])
        mapping = (np.linalg.inv(self.affine) @ source.affine)[:3]
        order = np.abs(mapping[:, :3]).argmax(axis=1)
        if sorted(order) != [0, 1, 2] or tuple(shape[order]) != (*self.shape, 1)[:3]:
            return None
        flipped = mapping[range(3), order] < 0
        corners = np.array(list(product(*((0, n - 1) for n in shape))))
        wanted = np.where(flipped, shape[order] - 1 - corners[:, order], corners[:, order])
        if np.abs(corners @ mapping[:, :3].T + mapping[:, 3] - wanted).max() > _GRID_TOLERANCE:
            return None
        turned = np.flip(
            data.reshape(shape.tolist()).transpose(order.tolist()),
            tuple(np.flatnonzero(flipped).tolist()),
        )
        return turned.reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image in its file's own array order. Channels or time frames lie along `frame_axis`."""

    data: Array = field(repr=False)
    grid: Grid
    name: str = ""
    frame_axis: int | None = None
    is_labels: bool = False
    equal_channels: int = 1  # the colours of a grey picture, which were read as one
    record: Record | None = None  # of a saved result
    legend: Legend = field(default=Legend(), repr=False)  # it is saved again with labels alone

    @classmethod
    def framed(cls, data: Array, grid: Grid) -> "Volume":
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

    def frame(self, index: int) -> "Volume":
        """One channel or time frame, counted from 0."""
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


def checked_spacing(spacing: Any, ndim: int) -> tuple[float, ...]:
    """One positive number for each axis; ones when there is no spacing."""
    if spacing is None:
        return (1.0,) * ndim
    steps = np.asarray(spacing)
    if steps.shape != (ndim,) or steps.dtype.kind not in "iuf":
        raise InputError(f"The spacing needs {ndim} numbers, one for each axis, not {spacing}.")
    if not np.all(np.isfinite(steps) & (steps > 0)):
        raise InputError(f"The voxel spacing must be above zero, not {steps.tolist()}.")
    return tuple(float(step) for step in steps)


def called(image: Image, role: str) -> str:
    """How a message refers to an input: 'the mask', or 'the mask brain.nii'."""
    return f"the {role} {image.name}" if isinstance(image, Volume) and image.name else f"the {role}"


def voxels(image: Image, role: str = "image") -> Array:
    """The numbers of one 2D or 3D image, in memory."""
    return _loaded(_checked(image, role))


def _loaded(data: Any) -> Array:
    check_size(data.shape, 0 if isinstance(data, np.ndarray) else 4)
    return np.asarray(data)


def _checked(image: Image, role: str) -> Any:
    """The array of one 2D or 3D image, still lazy if it was."""
    if isinstance(image, Volume) and image.frames > 1:
        raise InputError(
            f"There are {image.frames} channels or time frames in {called(image, role)}: "
            f"pick one with --channel, or channel= in read(), from 0 to {image.frames - 1}."
        )
    source: Any = image.data if isinstance(image, Volume) else image
    data = source if isinstance(getattr(source, "dtype", None), np.dtype) else np.asarray(source)
    if data.dtype.kind not in "biuf":
        raise InputError(f"Only real numbers can be used, and {called(image, role)} has others.")
    if 0 in data.shape:
        raise InputError(f"There are no voxels in {called(image, role)}.")
    if len(data.shape) < 2 or sum(n > 1 for n in data.shape) > 3:
        raise InputError(
            f"One 2D or 3D image is needed, and {called(image, role)} has {len(data.shape)} axes: "
            "if it is a time series or has channels, pick one, as in data[..., 0]."
        )
    return data


def aligned(
    other: Image, lead: Image, role: str, lead_role: str = "image", *, lazily: bool = False
) -> Array:
    """The voxels of `other` in the order of `lead`, which must be on the same grid.

    `lead` is never loaded, and `lazily` leaves a dask array in `other` as one too.
    """
    data, shape = _checked(other, role), _checked(lead, lead_role).shape
    data = data if lazily else _loaded(data)
    names = f"{called(other, role)} and {called(lead, lead_role)}"
    if isinstance(other, Volume) and isinstance(lead, Volume):
        if (turned := lead.grid.take(data, other.grid)) is not None:
            return turned
        if data.shape == shape:
            raise InputError(
                f"The sizes match, but {names} lie on different grids in the scanner: "
                "resample one onto the other first."
            )
    elif [n for n in data.shape if n > 1] == [n for n in shape if n > 1]:
        return data.reshape(shape)
    raise InputError(
        f"The shapes differ, {size_text(data.shape)} against {size_text(shape)}: "
        f"{names} must be on the same grid."
    )
