"""Lay one scan of a patient over another, whatever their headers say."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, describe_both, voxels
from nenomimo.core.image.resampling import resample
from nenomimo.core.image.rigid import QUARTER_TURNS, Level, Pair, pyramid, rigid
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.work import serial_blas

_MATCH = 0.12  # the least agreement of two scans of one patient
_KEPT = 3  # of the coarse poses, for a closer look


@dataclass(frozen=True, eq=False)
class Alignment:
    """How one scan lies over another."""

    transform: Array  # 4 x 4, from the fixed scan's world (RAS+, mm) to the moving one's
    shift: float  # mm by which the middle of the moving scan was moved
    angle: float  # degrees by which it was turned
    agreement: float  # of the two scans' inner edges: 0 by chance, and 1 for the same picture
    moving: Volume = field(repr=False)
    grid: Grid = field(repr=False)  # of the fixed scan

    @cached_property
    def volume(self) -> Volume:
        """The moving scan on the fixed one's grid, with zeros where it does not reach."""
        return self.carry(self.moving, labels=False)

    @property
    def note(self) -> Note:
        """How far it moved, in words."""
        name = describe(self.moving, "scan")[1:]
        sentence = f"T{name} was aligned: it moved by {self.shift:.1f} mm and {self.angle:.1f}°."
        return Note(Kind.ALIGNED, sentence)

    def moved(self, grid: Grid) -> Grid:
        """Give a grid of the moving scan's space in that of the fixed scan.

        Parameters
        ----------
        grid : Grid
            The moving scan's own, or that of its labels.

        Returns
        -------
        Grid
            With another affine. Voxels that are written on it need no resampling.
        """
        affine = grid.in_space_of(self.moving.grid).affine
        return Grid(grid.shape, np.linalg.inv(self.transform) @ affine)

    def carry(self, volume: Volume, *, labels: bool | None = None) -> Volume:
        """Move something that lies on the moving scan, such as its labels, to the fixed one.

        Parameters
        ----------
        volume : Volume
            In the moving scan's space.
        labels : bool, optional
            Whether to take the nearest voxel. By default that is done if it holds labels.

        Returns
        -------
        Volume
            On the fixed scan's grid.
        """
        moved = replace(volume, grid=self.moved(volume.grid))
        like = Grid(self.grid.shape, self.grid.affine)
        return replace(resample(moved, like=like, labels=labels), grid=self.grid)


def align(moving: Volume, *, to: Volume) -> Alignment:
    """Find the rigid motion between two scans of one patient, of any contrasts or visits.

    The headers give a first guess and the size of the voxels. Scans that do not match after all,
    such as those of two patients, are refused.

    Parameters
    ----------
    moving : Volume
        The scan to move. Of several frames, the first decides and all are moved.
    to : Volume
        The scan that stays.

    Returns
    -------
    Alignment
        The transform, and the moved scan.
    """
    if not (isinstance(moving, Volume) and isinstance(to, Volume)):
        raise InputError("Aligning needs volumes from read(), as arrays have no voxel size.")
    names = describe_both(moving, "scan", to, "scan")
    if moving.grid.calibrated != to.grid.calibrated:
        raise InputError(f"One of {names} has no voxel size, so they cannot be aligned.")
    with serial_blas():
        first, second = _level(to), _level(moving)
        swapped = _thickness(second.grid) > _thickness(first.grid)
        pairs = pyramid(*((second, first) if swapped else (first, second)))
        found = next((found for found in _attempts(pairs) if found[1] >= _MATCH), None)
    if found is None:
        raise InputError(
            f"T{names[1:]} do not match in any position: are they of the same patient? "
            "If their headers can be trusted, resample one onto the other."
        )
    transform = np.linalg.inv(found[0]) if swapped else found[0]
    centre = (pairs[0].source if swapped else pairs[0].target).centre
    shift = np.linalg.norm(np.linalg.inv(transform)[:3] @ (*centre, 1) - centre)
    angle = np.degrees(np.arccos(np.clip((np.trace(transform) - 2) / 2, -1, 1)))
    return Alignment(transform, float(shift), float(angle), found[1], moving, to.grid)


def _level(volume: Volume) -> Level:
    grid = volume.grid.in_3d()
    level = Level.of(voxels(volume.frame(0), "scan").reshape(grid.shape), grid)
    if not level.values.any():
        raise InputError(f"There is nothing to align in {describe(volume, 'scan')}: it is blank.")
    return level


def _thickness(grid: Grid) -> float:
    """Points are taken on the thicker slices, so that it is the finer that are interpolated."""
    return np.inf if grid.normal is not None else max(grid.spacing)


def _attempts(pairs: list[Pair]) -> Iterator[tuple[Array, float]]:
    """Transforms and their agreement, from ever more desperate starts."""
    coarse, middle, fine = pairs
    for starts in _starts(coarse.source, coarse.target):
        poses = sorted(
            (coarse.refined(start, 20) for start in starts), key=lambda p: -p.information
        )
        poses = [middle.refined(pose.transform, 15) for pose in poses[:_KEPT]]
        best = fine.refined(max(poses, key=lambda pose: pose.information).transform, 15)
        yield best.transform, fine.agreement(best.transform)


def _starts(source: Level, target: Level) -> Iterator[list[Array]]:
    """As the headers say, or centre to centre; then shifted, for a partial view; then turned."""
    start, end = source.centre, target.centre
    if (normal := target.grid.normal) is not None:  # two slices are laid in one plane
        assert source.grid.normal is not None
        facing = source.grid.normal * (np.sign(source.grid.normal @ normal) or 1)
        laid = Rotation.align_vectors([normal], [facing])[0]
        yield [
            rigid(laid.as_matrix(), start, at)
            for at in (end, start + normal * ((end - start) @ normal))
        ]
        spins = (Rotation.from_rotvec(normal * angle, degrees=True) for angle in range(30, 360, 30))
        yield [rigid((spin * laid).as_matrix(), start, end) for spin in spins]
        return
    yield [np.eye(4), rigid(np.eye(3), start, end)]
    ways = np.vstack([np.eye(3), -np.eye(3)]) * target.length
    yield [
        rigid(np.eye(3), start, end + share * way) for share, way in product((0.1, 0.2, 0.3), ways)
    ]
    tilts = Rotation.from_rotvec(ways / target.length * 40, degrees=True).as_matrix()
    yield [rigid(turn, start, end) for turn in (*QUARTER_TURNS, *tilts)]
