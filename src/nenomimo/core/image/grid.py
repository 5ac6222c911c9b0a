"""Where an array's voxels lie. An array keeps its grid from the file to the result."""

from dataclasses import dataclass, field, replace
from itertools import permutations, product
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, corner, sides
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.kernels.jit import Array

_GRID_TOLERANCE = 0.05  # voxels; headers store positions in single precision or as short text


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels of a 2D or 3D array lie.

    Parameters
    ----------
    shape : tuple of int
        The length of each axis.
    affine : ndarray
        The 4 x 4 matrix from indices to RAS+ millimetres.
    calibrated : bool
        Whether the file gave a voxel size.
    oriented : bool
        Whether the file gave a position and directions.
    header : dict, optional
        NIfTI's qform and sform as they were read. They are written again while they match `affine`.
    to_itk : ndarray, optional
        The 4 x 4 matrix from these millimetres to where ITK puts the same voxels, if that is known
        to be elsewhere. It is the identity for a format that only ITK's programs write.
    dicom : tuple of str, optional
        The DICOM files that it was read from, to which a SEG refers. They are never saved.
    """

    shape: tuple[int, ...]
    affine: Array
    calibrated: bool = True
    oriented: bool = True
    header: Any = field(default=None, repr=False)
    to_itk: Array | None = field(default=None, repr=False)
    dicom: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or np.linalg.matrix_rank(self.affine[:3, :3]) < 3:
            raise InputError("the header gives a voxel spacing of zero, or no valid directions.")

    @classmethod
    def plain(cls, shape: tuple[int, ...], spacing: tuple[float, ...] | None = None) -> Grid:
        """The grid of a picture or a stack of them: columns run left, rows back, slices up."""
        steps = checked_spacing(spacing, len(shape))
        directions = [(0, -1, 0), (-1, 0, 0), (0, 0, 1)]
        if len(shape) == 3:
            directions.insert(0, directions.pop())
        affine = np.eye(4)
        affine[:3, :3] = np.transpose(directions) * (*steps, 1.0)[:3]
        return cls(shape, affine, calibrated=spacing is not None, oriented=False)

    @property
    def steps(self) -> Array:
        """The move (3, axes) in mm from one voxel to the next along each axis."""
        return self.affine[:3, : len(self.shape)]

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres between voxels along each axis."""
        return tuple(float(f"{step:.7g}") for step in np.linalg.norm(self.steps, axis=0))

    @property
    def voxel_ml(self) -> float | None:
        """The volume of a voxel, also a sheared one. None if it has no size, or no depth."""
        known = self.calibrated and len(self.shape) == 3
        return abs(float(np.linalg.det(self.steps))) / 1000 if known else None

    @property
    def left_right(self) -> int | None:
        """The axis of a 3D grid that runs most nearly from side to side, if that is known."""
        return self.towards(np.eye(3)).order[0] if self.oriented else None

    @property
    def normal(self) -> Array | None:
        """The unit vector across a 3D grid that is one slice. None for any other."""
        if self.shape.count(1) != 1:
            return None
        across = np.cross(*np.delete(self.steps, self.shape.index(1), axis=1).T)
        return across / np.linalg.norm(across)

    def places(self, indices: Array) -> Array:
        """Where some indices (..., axes) lie, in mm (..., 3)."""
        return indices @ self.steps.T + self.affine[:3, 3]

    @property
    def lacks(self) -> str:
        """What the source did not give, for formats that must hold a made-up affine instead."""
        if not self.calibrated:
            return "no voxel size" if self.oriented else "no position, no voxel size"
        return "" if self.oriented else "no position"

    def lacking(self, lacks: str) -> Grid:
        """This grid, as it was before a file with that note was written."""
        sized = self.calibrated and "no voxel size" not in lacks
        if "no position" not in lacks:
            return replace(self, calibrated=sized)
        plain = Grid.plain(self.shape, self.spacing if sized else None)
        # Another program may have placed it since, and left the note.
        return plain if np.allclose(plain.affine, self.affine, atol=1e-4) else self

    def with_spacing(self, spacing: Any) -> Grid:
        """The same directions, with other distances between voxels."""
        factors = np.divide(checked_spacing(spacing, len(self.shape)), self.spacing)
        affine = self.affine * (*factors, 1, 1)[:4]
        return Grid(self.shape, affine, oriented=self.oriented)

    def in_3d(self) -> Grid:
        """A 2D grid as one slice, 1 mm thick. A 3D grid as it is."""
        if len(self.shape) == 3:
            return self
        affine = self.affine / (1, 1, np.linalg.norm(self.affine[:3, 2]), 1)
        return replace(self, shape=(*self.shape, 1), affine=affine)

    def cropped(self, box: Box) -> Grid:
        """The grid of a box, which may reach past this one."""
        affine = self.affine.copy()
        affine[:3, 3] += self.steps @ corner(box)
        return replace(self, shape=sides(box), affine=affine)

    def reoriented(self, orientation: Orientation) -> Grid:
        """The grid of an array once its axes have been permuted and flipped."""
        affine = self.affine @ orientation.matrix(self.shape)
        return replace(self, shape=orientation.permuted(self.shape), affine=affine)

    def nearest_axes(self, directions: Array) -> Array:
        """For each axis, which of three directions (3, 3) in RAS+ it runs nearest to."""
        cosines = np.abs(directions @ self.steps / self.spacing).T
        choices = np.array([*permutations(range(3), len(self.shape))])
        return choices[cosines[range(len(self.shape)), choices].sum(axis=1).argmax()]

    def towards(self, directions: Array) -> Orientation:
        """What makes the axes run along some directions, as nearly as they can, if it is known."""
        if not self.oriented:
            return Orientation.of(range(len(self.shape)))
        nearest = self.nearest_axes(directions)
        order = np.argsort(nearest)
        return Orientation.of(order, (directions @ self.steps)[nearest[order], order] < 0)

    def mapping_from(self, source: Grid) -> Array:
        """The 4 x 4 matrix from another grid's indices to this one's."""
        return np.linalg.inv(self.affine) @ source.affine

    def indices_of(self, points: Array, source: Grid) -> Array:
        """The voxels here that are nearest to voxels (n, 3) of another grid."""
        mapping = self.mapping_from(source)[:3]
        return np.floor(points @ mapping[:, :3].T + mapping[:, 3] + 0.5).astype(np.int64)

    def in_space_of(self, scan: Grid) -> Grid:
        """Labels that ITK's programs drew on a scan lie where ITK put it, and not nibabel."""
        if scan.to_itk is None or self.to_itk is None or not np.allclose(self.to_itk, np.eye(4)):
            return self
        return replace(self, affine=np.linalg.inv(scan.to_itk) @ self.affine)

    def orientation_from(self, source: Grid) -> Orientation | None:
        """What takes a 3D array on `source` to this grid. None if their voxels are not the same."""
        if not (self.oriented and source.oriented):
            sized = self.calibrated and source.calibrated
            ours, theirs = (
                np.transpose([g.shape, g.spacing])[np.greater(g.shape, 1), : 1 + sized]
                for g in (self, source)
            )
            same = ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-3)
            return Orientation.of(range(3)) if same else None
        target, readings = self.in_3d(), [source.in_3d(), source.in_3d().in_space_of(self)]
        if self.to_itk is not None:  # ITK's programs write NIfTI too
            readings.append(replace(readings[0], to_itk=np.eye(4)).in_space_of(self))
        for reading in readings:
            orientation = reading.towards(np.linalg.inv(target.steps))
            if orientation.permuted(reading.shape) == target.shape:
                error = target.mapping_from(reading.reoriented(orientation)) - np.eye(4)
                ends = np.array([*product(*((0, n - 1) for n in target.shape), [1])])
                if np.abs(ends @ error.T).max() <= _GRID_TOLERANCE:
                    return orientation
        return None

    def take(self, data: Array, source: Grid) -> Array | None:
        """`data`, which lies on `source`, in this grid's axis order; None if the grids differ."""
        if (orientation := self.orientation_from(source)) is None:
            return None
        return orientation.apply(data.reshape(source.in_3d().shape)).reshape(self.shape)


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
