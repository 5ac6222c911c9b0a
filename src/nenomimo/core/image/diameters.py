"""The diameters of a mask, between the centres of its voxels."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from nenomimo.core.image.boxes import whole_box
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.resampling import extent_on, sampled
from nenomimo.core.kernels.jit import Array, kernel

_AXIAL = np.eye(3)[::-1]  # slices first
_LEVEL = np.sin(np.radians(1))  # slices that tilt by less than this are axial
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
_FEW = 600  # points, among which all pairs are quicker than a hull


class Axes(NamedTuple):
    """The longest diameter in an axial plane, and the longest at a right angle to it there."""

    long: float
    short: float
    ends: Array  # (2, 2, 3): of each, in RAS+ mm


def diameter(mask: Array, grid: Grid) -> float:
    """The longest in any direction, of a 3D mask."""
    rows = np.argwhere(mask.any(axis=2))  # only the ends of a row can be corners of the hull
    lines = mask[*rows.T]
    ends = lines.argmax(axis=1), mask.shape[2] - 1 - lines[:, ::-1].argmax(axis=1)
    points = np.vstack([np.column_stack([rows, end]) for end in ends]) @ grid.steps.T
    if len(points) > _FEW:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    return float(_farthest(points, np.array([0, len(points)]))[0][0])


class AxialPlanes:
    """The patient's axial planes through a 3D grid. A single slice has only its own plane."""

    def __init__(self, grid: Grid) -> None:
        self._turn = grid.towards(_AXIAL) if grid.oriented else Orientation.of(range(3))
        shape = self._turn.permuted(grid.shape)
        if 1 in shape:
            self._turn = self._turn.then(
                Orientation.of(np.argsort(np.greater(shape, 1), stable=True))
            )
        turned = grid.reoriented(self._turn)
        tilt = np.abs(turned.steps[2, 1:] / turned.spacing[1:]).max()
        self._level = None  # a grid of axial slices, if its own are not
        if tilt > _LEVEL and 1 not in shape:
            affine = np.eye(4)
            affine[:3] = np.column_stack([_AXIAL * min(grid.spacing), turned.affine[:3, 3]])
            self._level = Grid((1, 1, 1), affine)

    def axes(self, mask: Array, grid: Grid) -> Axes:
        """Those of a mask on some box of the grid. Each lies within one part of its slice."""
        mask, grid = self._turn.apply(mask), grid.reoriented(self._turn)
        if self._level is not None:
            level = self._level.cropped(extent_on(whole_box(mask.shape), grid, self._level))
            if min(level.shape) > 0 and (cut := sampled(mask, grid, level, nearest=True)).any():
                mask, grid = cut, level
        numbers = ndimage.label(mask, _IN_PLANE)[0]
        edge = mask.copy()
        edge[..., 1:-1] &= ~(mask[..., 2:] & mask[..., :-2])
        voxels = np.argwhere(edge)
        rows = numbers[edge].astype(np.int64) * mask.shape[1] + voxels[:, 1]
        order = np.argsort(rows, kind="stable")
        changes = np.diff(rows[order], prepend=-1, append=-1) != 0
        voxels = voxels[order[changes[1:] | changes[:-1]]]  # the first and last in a part's row
        starts = np.flatnonzero(np.diff(numbers[*voxels.T], prepend=0, append=0))
        points = grid.places(voxels)
        lengths, pairs = _farthest(points, starts)
        found = []
        for pair in pairs[lengths > lengths.max() - 1e-6][:32]:
            at = voxels[pair[0], 0]
            section = np.argwhere(numbers[at : at + 1] == numbers[*voxels[pair[0]]])
            section[:, 0] = at
            found.append(_across(points[pair], grid.places(section), grid))
        return max(found, key=lambda axes: round(axes.short, 6))


def _across(ends: Array, section: Array, grid: Grid) -> Axes:
    """With the longest chord at a right angle, among strips one voxel wide."""
    if not (long := float(np.linalg.norm(ends[1] - ends[0]))):
        return Axes(0.0, 0.0, np.array([ends, ends]))
    along, (_, first, second) = (ends[1] - ends[0]) / long, grid.steps.T
    across = max((x - (x @ along) * along for x in (first, second)), key=lambda x: x @ x)
    across = across / np.linalg.norm(across)
    width = max(abs(first @ along), abs(second @ along))
    offsets = section - ends[0]
    strips, heights = np.rint(offsets @ along / width).astype(int).clip(0), offsets @ across
    low, high = np.full(strips.max() + 1, np.inf), np.full(strips.max() + 1, -np.inf)
    np.minimum.at(low, strips, heights)
    np.maximum.at(high, strips, heights)
    longest = np.flatnonzero(high - low > (high - low).max() - 1e-6)
    strip = longest[len(longest) // 2]
    chord = ends[0] + strip * width * along + np.outer([low[strip], high[strip]], across)
    return Axes(long, float(high[strip] - low[strip]), np.array([ends, chord]))


@kernel
def _farthest(points: Array, starts: Array) -> tuple[Array, Array]:
    """For each run of points (n, 3), the largest distance and the pair that has it."""
    lengths, pairs = np.zeros(starts.size - 1), np.zeros((starts.size - 1, 2), np.int64)
    for run in range(starts.size - 1):
        best, pairs[run, 0], pairs[run, 1] = 0.0, starts[run], starts[run]
        for i in range(starts[run], starts[run + 1]):
            for j in range(starts[run], i):
                square = 0.0
                for axis in range(3):
                    square += (points[i, axis] - points[j, axis]) ** 2
                if square > best + 1e-7:
                    best, pairs[run, 0], pairs[run, 1] = square, j, i
        lengths[run] = best**0.5
    return lengths, pairs
