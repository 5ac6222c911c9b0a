"""Smoothing and changes of resolution, as one small matrix for each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array


def along(array: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each axis of a 3D array by its matrix (new length, old length), in float32."""
    first, second, third = matrices
    out = np.ascontiguousarray(array, np.float32)
    out = (first @ out.reshape(len(out), -1)).reshape(len(first), *out.shape[1:])
    out = second @ out
    return (out.reshape(-1, out.shape[2]) @ third.T).reshape(*out.shape[:2], len(third))


def gaussian_weights(targets: Array, sources: Array, width: float) -> Array:
    """exp(-d^2 / 2 width^2) between two sets of positions. It is 0 beyond five widths."""
    squares = ((targets[:, np.newaxis] - sources) / width) ** 2
    return np.where(squares < 25, np.exp(-squares / 2), 0).astype(np.float32)


def _averaging(weights: Array) -> Array:
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def blur(array: Array, spacing: Sequence[float], width: float) -> Array:
    """Gaussian smoothing of a 3D array. `width` is in the units of `spacing`."""
    places = [np.arange(n) * step for n, step in zip(array.shape, spacing, strict=True)]
    return along(array, [_averaging(gaussian_weights(at, at, width)) for at in places])


def blur_within(array: Array, mask: Array, spacing: Sequence[float], width: float) -> Array:
    """Smoothing that takes nothing from outside a mask."""
    total = blur(np.where(mask, array, 0), spacing, width)
    return total if mask.all() else total / np.maximum(blur(mask, spacing, width), 1e-6)


def resized(values: Array, shape: tuple[int, ...]) -> Array:
    """A 3D array on more or fewer cells that cover the same box."""
    if values.shape == shape:
        return values
    return along(values, [*map(resizing, values.shape, shape)])


@lru_cache(256)
def resizing(old: int, new: int) -> Array:
    """The matrix (new, old) that resizes one axis."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    return tents(centres, np.arange(old), max(0.8 * old / new, 1))


def tents(targets: Array, sources: Array, width: float) -> Array:
    """The matrix (targets, sources) that averages within a width, or interpolates at one step."""
    apart = np.abs(np.clip(targets, sources[0], sources[-1])[:, np.newaxis] - sources)
    weights = np.maximum(1 - apart / width, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class CoarseGrid:
    """A grid of larger voxels that covers a 3D array exactly."""

    fine: tuple[int, ...]
    shape: tuple[int, ...]
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], spacing: Sequence[float], step: float) -> CoarseGrid:
        """Voxels of about `step`, or the array's own where those are larger."""
        lengths = np.multiply(shape, spacing)
        sizes = np.clip(np.rint(lengths / step), 1, shape).astype(int)
        return cls(shape, tuple(sizes.tolist()), tuple((lengths / sizes).tolist()))

    def centres(self, axis: int) -> Array:
        """Where the large voxels lie, as indices of the small ones."""
        return (np.arange(self.shape[axis]) + 0.5) * self.fine[axis] / self.shape[axis] - 0.5

    def placed(self, grid: Grid) -> Grid:
        """Where the large voxels lie, if the small ones lie on a grid."""
        matrix = np.diag([*np.divide(self.fine, self.shape), 1])
        matrix[:3, 3] = [self.centres(axis)[0] for axis in range(3)]
        return Grid(self.shape, grid.affine @ matrix, grid.calibrated, grid.oriented)

    def fine_box(self, box: tuple[slice, ...]) -> tuple[slice, ...]:
        """The small voxels under a box of large ones."""
        return tuple(
            slice(side.start * n // m, -(-side.stop * n // m))
            for side, n, m in zip(box, self.fine, self.shape, strict=True)
        )

    def down(self, array: Array) -> Array:
        """The mean over each large voxel."""
        matrices = []
        for axis, n in enumerate(self.fine):
            apart = np.abs(self.centres(axis)[:, np.newaxis] - np.arange(n))
            matrices.append(_averaging(np.clip((n / self.shape[axis] + 1) / 2 - apart, 0, 1)))
        return along(array, matrices)

    def down_within(self, array: Array, mask: Array) -> tuple[Array, Array]:
        """The mean over a mask's part of each large voxel, and the size of that part."""
        share = self.down(mask)
        return self.down(np.where(mask, array, 0)) / np.maximum(share, 1e-6), share

    def up(self, array: Array, box: tuple[slice, ...] = (slice(None),) * 3) -> Array:
        """Linear interpolation onto the small voxels, or a box of them."""
        matrices = []
        for axis, (n, m) in enumerate(zip(self.fine, self.shape, strict=True)):
            at = np.interp(np.arange(n)[box[axis]], self.centres(axis), np.arange(m))
            matrices.append(_averaging(np.maximum(1 - np.abs(at[:, np.newaxis] - np.arange(m)), 0)))
        return along(array, matrices)
