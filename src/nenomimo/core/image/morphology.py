"""The shapes of 3D masks: distances, dilation and erosion by balls, connected parts and holes."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from nenomimo.core.image.boxes import bounding_box, widened
from nenomimo.core.kernels.jit import Array, kernel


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


def parts(mask: Array) -> tuple[Array, Array]:
    """A number for each connected part of a mask, and the size of each; 0 for the background."""
    numbers, count = ndimage.label(mask)
    return numbers, np.bincount(numbers[mask], minlength=count + 1)


def main_parts(mask: Array, share: float = 1.0) -> Array:
    """The parts of a mask that have at least a share of the largest one's size."""
    numbers, sizes = parts(mask)
    return (sizes >= max(share * sizes.max(), 1))[numbers]


def fill_holes(mask: Array) -> Array:
    """Add to a 3D mask what cannot be reached from outside. An axis of length 1 has no outside."""
    filled = np.ones(mask.shape, np.bool_)
    _flood(np.ascontiguousarray(mask), filled)
    return filled


@kernel
def _flood(mask: Array, filled: Array) -> None:
    """Clear `filled` in the background that touches the border, a run along a row at a time.

    With `ndimage.label` in its place, a whole run of gmm takes 15% longer.
    """
    nz, ny, nx = mask.shape
    rows, done = mask.reshape(nz * ny, nx), filled.reshape(nz * ny, nx)
    seeds = [0]
    seeds.pop()
    for z in range(nz):
        for y in range(ny):
            face = (nz > 1 and z in (0, nz - 1)) or (ny > 1 and y in (0, ny - 1))
            for x in range(0, nx if face or nx > 1 else 0, 1 if face else max(nx - 1, 1)):
                if not rows[z * ny + y, x]:
                    seeds.append((z * ny + y) * nx + x)
    while seeds:
        row, first = divmod(seeds.pop(), nx)
        if not done[row, first]:
            continue
        last = first
        while first > 0 and not rows[row, first - 1]:
            first -= 1
        while last < nx - 1 and not rows[row, last + 1]:
            last += 1
        for x in range(first, last + 1):
            done[row, x] = False
        z, y = divmod(row, ny)
        for step, exists in ((-1, y > 0), (1, y < ny - 1), (-ny, z > 0), (ny, z < nz - 1)):
            if exists:
                was_open = False
                for x in range(first, last + 1):
                    is_open = done[row + step, x] & ~rows[row + step, x]
                    if is_open and not was_open:
                        seeds.append((row + step) * nx + x)
                    was_open = is_open
