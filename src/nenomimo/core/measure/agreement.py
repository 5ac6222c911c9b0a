"""How two masks agree in their surfaces, and lesion by lesion."""

from typing import NamedTuple

import numpy as np
import scipy  # its parts load on first use

from nenomimo.core.image.boxes import bounding_box
from nenomimo.core.kernels.jit import Array, inline, kernel

_REACH = 5  # voxels around each surface voxel that are searched in turn, before a tree is built


class Agreement(NamedTuple):
    """Of labels with a truth."""

    hausdorff95: float
    surface_dice: float
    found: int  # of the truth's lesions, those that the labels touch
    missed: int
    false: int  # the labels' lesions that touch none of the truth


def agreement(ours: Array, theirs: Array, steps: Array, tolerance: float) -> Agreement:
    """For two 3D masks, whose axes have some steps (3, 3) in mm."""
    if not (both := ours | theirs).any():
        return Agreement(np.nan, np.nan, 0, 0, 0)
    box, reach = bounding_box(both), _REACH * np.greater(ours.shape, 1)
    margins = np.transpose([reach, reach])
    ours, theirs = (np.ascontiguousarray(np.pad(mask[box], margins)) for mask in (ours, theirs))
    (made, true), (lesions, found) = _touching(ours, theirs), _touching(theirs, ours)
    counts = found, lesions - found, made - true
    if not (made and lesions):
        return Agreement(np.nan, 0.0, *counts)
    first, second = _surface(ours), _surface(theirs)
    offsets = np.argwhere(np.ones(2 * reach + 1)) - reach
    lengths = np.linalg.norm(offsets @ steps.T, axis=1)
    # The longest step that no offset beyond the cube can undercut.
    sure = ((reach + 1) / np.linalg.norm(np.linalg.inv(steps), axis=1))[reach > 0].min(initial=1e9)
    order = np.argsort(lengths)[: np.count_nonzero(lengths < sure)]
    shifts, lengths = offsets[order] @ first.strides, np.append(lengths[order], np.inf)
    percentiles, near, total = [], 0, 0
    for here, there in ((first, second), (second, first)):
        voxels = np.flatnonzero(here)
        apart = lengths[_first_hit(voxels, there.ravel(), shifts)]
        far = np.isinf(apart)
        if far.any() and (far.mean() > 0.04 or far.size < 200 or tolerance >= sure):
            tree = scipy.spatial.KDTree(np.argwhere(there) @ steps.T, balanced_tree=False)
            places = np.transpose(np.unravel_index(voxels[far], here.shape)) @ steps.T
            apart[far] = tree.query(places)[0]
        percentiles.append(np.percentile(np.minimum(apart, 1e30), 95))
        near, total = near + int(np.sum(apart <= tolerance + 1e-6)), total + apart.size
    return Agreement(float(max(percentiles)), float(near / total), *counts)


def _surface(mask: Array) -> Array:
    """The voxels with a face to the outside, of a mask with a margin."""
    flat, inner = mask.ravel(), mask.ravel().copy()
    for stride, length in zip(mask.strides, mask.shape, strict=True):
        if length > 1:
            inner[stride:] &= flat[:-stride]
            inner[:-stride] &= flat[stride:]
    return (flat ^ inner).reshape(mask.shape)


@kernel
def _first_hit(voxels: Array, mask: Array, shifts: Array) -> Array:
    """For each voxel of a flat mask, the first shift that lands in it, or their number."""
    hits = np.empty(voxels.size, np.int64)
    for i in range(voxels.size):
        tried = 0
        while tried < shifts.size and not mask[voxels[i] + shifts[tried]]:
            tried += 1
        hits[i] = tried
    return hits


def _touching(mask: Array, other: Array) -> tuple[int, int]:
    """The number of a mask's connected parts, and of those that overlap another mask.

    Joining runs is five times as quick as `ndimage.label`, which would take most of the time.
    """
    flat = np.append(mask.ravel(), False)
    starts, stops = np.flatnonzero(flat != np.append(False, flat[:-1])).reshape(-1, 2).T.copy()
    rows = [(z, y) for z, y in ((0, 1), (1, -1), (1, 0), (1, 1)) if mask.shape[0] > 1 or not z]
    shifts = np.array([(z, y, 0) for z, y in rows if mask.shape[1] > 1 or not y] or [(0, 0, 0)])
    return _joined(starts, stops, shifts @ mask.strides, int(mask.shape[2] > 1), other.ravel())


@kernel
def _joined(
    starts: Array, stops: Array, shifts: Array, slack: int, other: Array
) -> tuple[int, int]:
    parents = np.arange(starts.size)
    for shift in shifts:
        first = 0
        for run in range(starts.size):
            while first < starts.size and stops[first] + slack <= starts[run] + shift:
                first += 1
            twin = first
            while twin < starts.size and starts[twin] < stops[run] + shift + slack:
                a, b = _root(parents, run), _root(parents, twin)
                parents[max(a, b)] = min(a, b)
                twin += 1
    touched, parts, hits = np.zeros(starts.size, np.bool_), 0, 0
    for run in range(starts.size):
        root = _root(parents, run)
        parts += root == run
        for at in range(starts[run], starts[run] if touched[root] else stops[run]):
            if other[at]:
                touched[root], hits = True, hits + 1
                break
    return parts, hits


@inline
def _root(parents: Array, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run
