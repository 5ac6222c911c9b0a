"""Where the planes of a series lie, as a grid."""

from dataclasses import replace

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array
from nenomimo.io.dicom.planes import Plane
from nenomimo.io.forms import is_square, with_itk_affine

SAME_PLACE = 0.01  # mm
_UNEVEN = 0.1  # of the step between slices: positions are stored as rounded text


def grid_of(slices: list[list[Plane]]) -> Grid:
    """Columns, rows and slices, with the files that a SEG would refer to."""
    first = slices[0][0]
    assert first.position is not None
    grid = grid_through(first, first.position, _step(slices), len(slices))
    if len(slices) == 1 and not first.thickness:  # it has no volume
        grid = Grid(grid.shape[:2], grid.affine)
    paths = dict.fromkeys(str(frames[0].header.path.absolute()) for frames in slices)
    return replace(grid, dicom=tuple(paths))


def grid_through(plane: Plane, start: Array, step: Array, count: int) -> Grid:
    """Of some number of slices like one, from a position in LPS."""
    assert plane.orientation is not None
    affine = np.eye(4)
    affine[:3, :2] = plane.orientation.T * plane.pixel_spacing[::-1]
    affine[:3, 2], affine[:3, 3] = step, start
    affine[:2] *= -1  # from LPS
    grid = Grid((*plane.shape[::-1], count), affine)
    if is_square(affine):
        return grid
    straight = affine.copy()  # ITK stacks tilted slices straight, as far apart as they were
    straight[:3, 2] = plane.normal * (-1, -1, 1) * np.linalg.norm(affine[:3, 2])
    return with_itk_affine(grid, straight)


def by_place(planes: list[Plane]) -> list[list[Plane]]:
    """For each position along the normal, the planes that lie there, in order of time."""
    planes = sorted(planes, key=lambda plane: plane.time)
    if any(plane.position is None for plane in planes):
        raise InputError("some of its slices have no position.")
    heights = np.array([plane.position for plane in planes]) @ planes[0].normal
    order = np.argsort(heights, kind="stable")
    slices = []
    for group in np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLACE) + 1):
        here = [planes[i] for i in sorted(group)]  # a file that was copied counts once
        unique = {(p.header.text("SOPInstanceUID"), p.frame, p.time): p for p in here}
        slices.append([*unique.values()])
    if len({len(frames) for frames in slices}) > 1:
        raise InputError("slices are missing or repeated: not every position has as many images.")
    return slices


def _step(slices: list[list[Plane]]) -> Array:
    """From one slice to the next, as their positions say. The thickness often differs."""
    if len(slices) == 1:
        return slices[0][0].normal * abs(slices[0][0].thickness or 1)
    positions = np.array([frames[0].position for frames in slices])
    even = np.linspace(positions[0], positions[-1], len(slices))
    if np.abs(positions - even).max() > _UNEVEN * np.linalg.norm(even[1] - even[0]):
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(
            f"slices are missing, or unevenly spaced: the gaps run from {gaps.min():.3g} to "
            f"{gaps.max():.3g} mm, the widest after slice {gaps.argmax() + 1}."
        )
    return even[1] - even[0]
