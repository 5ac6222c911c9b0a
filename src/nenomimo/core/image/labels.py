"""Arrays of labels: telling them from a scan, checking them, and counting them."""

from collections import Counter

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.work import chunk_slices, parallel_map

_HIGHEST_LABEL = 32  # whole numbers from 0 to at most this are no scan
_PLANES = 9  # that are looked at


def looks_like_labels(data: Array) -> bool:
    """Whether an array holds whole numbers from 0 up that are few, or that form flat regions.

    A scan may have flat padding or saturation, but in labels most values form flat regions.
    """
    if data.dtype.kind not in "biuf" or not 0 <= (low := data.min()) < (high := data.max()) < 2**32:
        return False
    if not (low == 0 and high <= _HIGHEST_LABEL) and _flatness(data, low) < 0.5:
        return False
    return data.dtype.kind != "f" or bool(np.array_equal(data, np.rint(data)))


def _flatness(data: Array, background: float) -> float:
    """How often a voxel equals its neighbour, for the median value, in a sample of planes."""
    data = data.transpose(np.argsort(data.shape, kind="stable"))
    used = np.argwhere(np.atleast_1d(data.max(axis=(-2, -1)) != background))
    values, equal = [], []
    for index in used[np.unique(np.linspace(0, len(used) - 1, _PLANES).astype(int))]:
        plane = data[tuple(index)] if data.ndim > 2 else data
        varied = np.unique(plane).size > _HIGHEST_LABEL  # else they may be blocks
        for lines in map(_without_repeats, (plane, plane.T)) if varied else (plane, plane.T):
            both = (lines[1:] != background) & (lines[:-1] != background)
            values.append(lines[1:][both])
            equal.append((lines[1:] == lines[:-1])[both])
    _, which, counts = np.unique(np.concatenate(values), return_inverse=True, return_counts=True)
    shares = np.bincount(which, np.concatenate(equal)) / counts
    return float(np.median(shares)) if shares.size else 1.0


def _without_repeats(lines: Array) -> Array:
    """Undo enlargement by nearest neighbour, which makes a scan flat too."""
    return lines[np.append(True, (lines[1:] != lines[:-1]).any(axis=1))]


def marked_in(mask: Array) -> Array:
    """The voxels that are not 0. NaN marks the outside too, in some float masks."""
    return (mask != 0) & (mask == mask) if mask.dtype.kind == "f" else mask != 0


def whole_numbers(data: Array, name: str) -> Array:
    """Labels in the smallest unsigned type that holds them."""
    whole = data.dtype.kind != "f" or np.all(np.isfinite(data) & (data == np.rint(data)))
    if not whole or data.min() < 0 or float(data.max()) >= 2**32:
        raise InputError(f"Labels are whole numbers from 0 up, and there are others in {name}.")
    return data.astype(np.min_scalar_type(int(data.max())), copy=False)


def label_sizes(labels: Array) -> Counter[int]:
    """The number of voxels with each label but 0."""
    flat = np.ravel(labels, "K")

    def count(part: slice) -> Counter[int]:
        if flat.dtype == np.uint8:
            sizes = _byte_counts(np.require(flat[part], requirements="W")).sum(axis=0).tolist()
            return Counter({label: size for label, size in enumerate(sizes) if label and size})
        values, counts = np.unique(flat[part][flat[part] != 0], return_counts=True)
        return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    return sum(parallel_map(count, chunk_slices(flat.size, 1 << 20)), Counter())


@kernel
def _byte_counts(values: Array) -> Array:
    """In several tables, so that a run of one label does not wait on one counter."""
    counts = np.zeros((8, 256), np.int64)
    for at in range(values.size):
        counts[at & 7, values[at]] += 1
    return counts
