"""Distances to the surface of a 3D mask, and the morphology with balls that they give."""

from collections.abc import Sequence

import numpy as np

from nenomimo.core.jit import Array
from nenomimo.core.regions import bounding_box, widened


def depth(mask: Array, spacing: Sequence[float], limit: float) -> Array:
    """The distance from each voxel of a mask to the nearest outside it, up to a limit.

    With a short limit this is many times faster than a full distance transform.
    """
    squares = np.where(mask, np.float32(limit**2), np.float32(0))
    for step in spacing:  # each axis takes its turn in front, where shifts are contiguous
        before = squares.copy()
        for shift in range(1, min(int(limit / step) + 1, len(squares))):
            further = before + np.float32((shift * step) ** 2)
            np.minimum(squares[shift:], further[:-shift], out=squares[shift:])
            np.minimum(squares[:-shift], further[shift:], out=squares[:-shift])
        squares = np.ascontiguousarray(squares.transpose(1, 2, 0))
    return np.sqrt(squares)


def signed_depth(mask: Array, spacing: Sequence[float], limit: float) -> Array:
    """The distance to a mask's surface, which lies between voxels: positive inside."""
    half = finest(spacing, mask.shape) / 2
    inner, outer = (depth(side, spacing, limit + half) for side in (mask, ~mask))
    return np.where(mask, inner - half, half - outer)


def finest(spacing: Sequence[float], shape: tuple[int, ...]) -> float:
    """The least spacing among the axes that have a length."""
    return min((step for step, n in zip(spacing, shape, strict=True) if n > 1), default=1.0)


def grown(mask: Array, spacing: Sequence[float], radius: float) -> Array:
    """A mask dilated by a ball, or eroded if the radius is negative."""
    if radius == 0 or not mask.any():
        return mask
    reach = abs(radius) * 1.001  # a voxel at the very radius counts, whatever the rounding
    box = widened(bounding_box(mask), reach, spacing, mask.shape)
    out = np.zeros_like(mask)
    if radius > 0:
        out[box] = depth(~mask[box], spacing, 1.01 * reach) <= reach
    else:
        out[box] = depth(mask[box], spacing, 1.01 * reach) > reach
    return out


def closed(mask: Array, spacing: Sequence[float], radius: float) -> Array:
    """A closing by a ball, which has room to roll outside the array."""
    pads = [int(radius / s) + 2 if n > 1 else 0 for n, s in zip(mask.shape, spacing, strict=True)]
    wide = grown(np.pad(mask, [(pad, pad) for pad in pads]), spacing, radius)
    inner = tuple(slice(pad, n - pad) for pad, n in zip(pads, wide.shape, strict=True))
    return grown(wide, spacing, -radius)[inner]
