"""Boxes: a slice for each axis of an array."""

from collections.abc import Sequence

import numpy as np

from nenomimo.core.kernels.jit import Array

Box = tuple[slice, ...]


def bounding_box(mask: Array) -> Box:
    """The smallest box around a mask that is not empty."""
    box: list[slice] = []
    for axis in range(mask.ndim):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        hits = np.flatnonzero(mask[tuple(box)].any(axis=others))
        box.append(slice(int(hits[0]), int(hits[-1]) + 1))
    return tuple(box)


def box_of(points: Array) -> Box:
    """The smallest box around points (n, axes)."""
    return tuple(slice(int(along.min()), int(along.max()) + 1) for along in points.T)


def corner(box: Box) -> Array:
    """The first index along each axis."""
    return np.array([side.start for side in box])


def corners(box: Box) -> Array:
    """The first and the last voxel (2, axes)."""
    return np.array([corner(box), corner(box) + sides(box) - 1])


def whole_box(shape: tuple[int, ...]) -> Box:
    """The box of all of an array."""
    return tuple(slice(0, n) for n in shape)


def on_slice(box: Box, axis: int, index: int) -> Box:
    """A box's cross-section, moved to one slice."""
    return (*box[:axis], slice(index, index + 1), *box[axis + 1 :])


def sides(box: Box) -> tuple[int, ...]:
    """The shape of a box."""
    return tuple(side.stop - side.start for side in box)


def widened(box: Box, margin: float, spacing: Sequence[float], shape: tuple[int, ...]) -> Box:
    """A box with a margin, in the units of `spacing`, as far as an array of `shape` allows."""
    steps = np.ceil(margin / np.asarray(spacing)).astype(int).tolist()
    return tuple(
        slice(max(side.start - step, 0), min(side.stop + step, n))
        for side, step, n in zip(box, steps, shape, strict=True)
    )


def union(boxes: Sequence[Box]) -> Box:
    """The smallest box around some boxes."""
    return tuple(
        slice(min(side.start for side in along), max(side.stop for side in along))
        for along in zip(*boxes, strict=True)
    )


def within(inner: Box, outer: Box) -> Box:
    """A box, counted from the corner of another around it."""
    return tuple(
        slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True)
    )


def overlap(first: Box, second: Box) -> Box:
    """What two boxes share, which may be nothing."""
    return tuple(
        slice(start := max(a.start, b.start), max(start, min(a.stop, b.stop)))
        for a, b in zip(first, second, strict=True)
    )


def holds(box: Box, points: Array) -> Array:
    """Which of some points (n, axes) lie in a box."""
    return np.asarray(((points >= corner(box)) & (points < corner(box) + sides(box))).all(axis=1))
