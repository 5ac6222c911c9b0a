"""Find the constant padding around a stripped scan, whatever its value."""

from itertools import product
from typing import Any

import numpy as np

from nenomimo.core.jit import Array, kernel

_EDGE_SHARE = 2 / 3  # above the half that noise clipped at zero would fill


def padding_value(data: Array) -> Any:
    """The value that fills most of the array's edges, or None."""
    data = data.squeeze()
    if data.ndim < 2:
        return None
    inset = tuple(slice(n // 16, n - n // 16) for n in data.shape)  # past a frame or JPEG ringing
    for box in (data, data[inset]):
        lines = [
            np.moveaxis(box, axis, -1)[ends]
            for axis in range(box.ndim)
            for ends in product((0, -1), repeat=box.ndim - 1)
        ]
        edge = np.asarray(np.concatenate(lines))  # a lazy array loads no more than this
        values, counts = np.unique(edge[np.isfinite(edge)], return_counts=True)
        if counts.max(initial=0) >= _EDGE_SHARE * edge.size:
            return values[counts.argmax()]
    return None


def fill_holes(mask: Array) -> Array:
    """Add to a 3D mask what cannot be reached from outside. An axis of length 1 has no outside."""
    filled = np.ones(mask.shape, np.bool_)
    _flood(np.ascontiguousarray(mask), filled)
    return filled


@kernel
def _flood(mask: Array, filled: Array) -> None:
    """Clear `filled` in the background that touches the border, a run along a row at a time."""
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
