"""Check a user's box and points, and place them in a scan's window."""

from typing import Any

import numpy as np

from nenomimo.core.errors import InputError, size_text
from nenomimo.core.image.boxes import Box, box_of, corners, holds, overlap, sides, whole_box
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array


def checked_points(points: Any, scan: Scan) -> Array:
    """One point or a list of them, as indices (n, 3) without repeats."""
    window = scan.window
    ndim = len(window.shape)
    try:
        given = np.atleast_2d(np.asarray([] if points is None else points, np.float64))
    except (TypeError, ValueError):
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
    except (AttributeError, TypeError, ValueError):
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
