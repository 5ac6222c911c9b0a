"""Check a user's box, points and lassos, and place them in a scan's window."""

import operator
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.image.boxes import (
    Box,
    box_of,
    corners,
    holds,
    on_slice,
    overlap,
    sides,
    whole_box,
)
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.corrections import Stroke
from nenomimo.core.outline.cues import Lasso


def checked_points(points: Any, scan: Scan) -> Array:
    """One point or a list of them, as indices (n, 3) without repeats."""
    window = scan.window
    ndim = len(window.shape)
    try:
        given = np.atleast_2d(np.asarray([] if points is None else points, np.float64))
    except TypeError, ValueError:
        given = np.full((1, 1), np.nan)
    if given.size == 0:
        return np.zeros((0, 3), np.int64)
    if given.shape[1:] != (ndim,) or not np.isfinite(given).all():
        raise InputError(f"Each point needs {ndim} voxel indices, one for each axis.")
    given = np.rint(np.clip(given, -(2**31), 2**31)).astype(np.int64)
    given = given[np.sort(np.unique(given, axis=0, return_index=True)[1])]
    if not (fits := holds(whole_box(window.shape), given)).all():
        where = tuple(given[~fits][0].tolist())
        raise InputError(f"The point {where} is outside the image, {size_text(window.shape)}.")
    if not (fits := in_mask(given, scan)).all():
        where = tuple(given[~fits][0].tolist())
        raise InputError(f"The point {where} is outside the mask, or in the scan's padding.")
    return window.points(given)


def in_mask(points: Array, scan: Scan) -> Array:
    """Which of some indices into the user's array lie inside the mask."""
    at = scan.window.points(points)
    fits = holds(whole_box(scan.mask.shape), at)
    fits[fits] = scan.mask[*at[fits].T]
    return fits


def checked_box(box: Any, scan: Scan) -> Box:
    """A tuple of slices, cut to the window."""
    window = scan.window
    ndim = len(window.shape)
    try:
        ends = [side.indices(n) for side, n in zip(box, window.shape, strict=True)]
    except AttributeError, TypeError, ValueError:
        raise InputError(f"A box is {ndim} slices of whole numbers, one for each axis.") from None
    if any(step != 1 for *_, step in ends):
        raise InputError("The slices of a box cannot have a step.")
    # A negative start with a positive stop is a margin that ran over the edge.
    starts = [
        0 if (side.start or 0) < 0 <= (side.stop or -1) and start >= stop else start
        for side, (start, stop, _) in zip(box, ends, strict=True)
    ]
    whole = tuple(slice(start, stop) for start, (_, stop, _) in zip(starts, ends, strict=True))
    if min(sides(whole)) <= 0:
        raise InputError("The box is empty: draw it around the region, inside the image.")
    cut = overlap(box_of(window.points(corners(whole))), whole_box(scan.mask.shape))
    if scan.mask[cut].any():
        return cut
    raise InputError("The box is empty: it lies outside the mask, or in the scan's padding.")


def checked_strokes(inside: Any, outside: Any, marks: Any, scan: Scan) -> list[Stroke]:
    """Points in the order in which they are applied, with those that touch as one stroke."""
    try:
        groups = [
            (inside, True),
            (outside, False),
            *((points, kind) for points, kind in (() if marks is None else marks)),
        ]
    except TypeError, ValueError:
        raise InputError("Each mark is a pair: its points, and True for inside.") from None
    placed = [(checked_points(points, scan), 1 if kind else -1) for points, kind in groups]
    ins, outs = ({*map(tuple, points.tolist())} for points, _ in placed[:2])
    if ins & outs:
        raise InputError("One voxel is marked both inside and outside: remove one mark.")
    return [Stroke(part, sign) for points, sign in placed for part in _touching(points)]


def _touching(points: Array) -> list[Array]:
    """Points (n, 3) in groups that touch, in the order of each group's first point."""
    if len(points) < 2:
        return [points] * len(points)
    pairs = KDTree(points).query_pairs(1, p=np.inf, output_type="ndarray")
    _, group = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2))
    return np.split(points[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])


def checked_lassos(lassos: Any, scan: Scan) -> tuple[Lasso, ...]:
    """Drawn slices, cut to the window. Several on one slice are joined."""
    window, shape = scan.window, scan.window.whole.shape
    try:
        given = [
            (operator.index(axis), operator.index(at), np.asarray(m))
            for axis, at, m in (() if lassos is None else lassos)
        ]
    except TypeError, ValueError:
        raise InputError("Each lasso is an axis, the index of a slice, and a 2D mask.") from None
    found: dict[tuple[int, int], Array] = {}
    for axis, at, mask in given:
        if len(window.shape) == 2:  # the image is its own slice
            axis, at = 2, 0
        if not (-3 <= axis < 3 and 0 <= at < shape[axis]):
            raise InputError(f"There is no slice {at} along axis {axis} of {size_text(shape)}.")
        axis %= 3
        if (
            mask.shape != (plane := shape[:axis] + shape[axis + 1 :])
            or mask.dtype.kind not in "biuf"
        ):
            sizes = f"{size_text(plane)}, not {size_text(mask.shape)}"
            raise InputError(f"A lasso along axis {axis} must be a mask of {sizes}.")
        own = window.orientation.order.index(axis)
        place = int(window.grid.indices_of(np.eye(3, dtype=int)[[axis]] * at, window.whole)[0, own])
        box = on_slice(window.box, axis, 0)
        drawn = window.orientation.apply(np.expand_dims(np.nan_to_num(mask) != 0, axis)[box])
        if 0 <= place < scan.mask.shape[own]:
            drawn = drawn & scan.mask.take([place], own)
            found[own, place] = found.get((own, place), False) | drawn
        if mask.any() and not (0 <= place < scan.mask.shape[own] and drawn.any()):
            raise InputError(f"The lasso on slice {at} lies outside the mask, or in the padding.")
    return tuple(Lasso(*key, mask) for key, mask in found.items())
