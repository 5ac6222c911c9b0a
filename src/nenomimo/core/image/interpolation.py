"""Linear interpolation at scattered points, with the slopes that registration needs."""

import numpy as np

from nenomimo.core.kernels.jit import Array, inline, voxel_kernel


def interpolate(maps: Array, points: Array) -> tuple[Array, Array]:
    """The values (C, n) and slopes (C, 3, n) of maps (z, y, x, C) at indices (3, n).

    Past its edges a map runs on unchanged.
    """
    out = np.empty((maps.shape[3], 4, points.shape[1]), np.float32)
    _interpolate(
        np.ascontiguousarray(maps, np.float32), np.ascontiguousarray(points, np.float32), out
    )
    return out[:, 0], out[:, 1:]


@inline
def _between(at: float, length: int) -> tuple[int, int, np.float32]:
    """The two nearest indices, which are the same past an edge, and the way to the second."""
    below = int(np.floor(min(max(at, -1), length)))
    low, high = min(max(below, 0), length - 1), min(below + 1, length - 1)
    return low, high, np.float32(at - below)


@voxel_kernel
def _interpolate(maps: Array, points: Array, out: Array) -> None:
    for i in range(points.shape[1]):
        z, next_z, w = _between(points[0, i], maps.shape[0])
        y, next_y, v = _between(points[1, i], maps.shape[1])
        x, next_x, u = _between(points[2, i], maps.shape[2])
        for m in range(maps.shape[3]):
            # Along x on four edges of the cell, then along y on two faces, and then along z.
            a, b = maps[z, y, x, m], maps[z, next_y, x, m]
            c, d = maps[next_z, y, x, m], maps[next_z, next_y, x, m]
            da, db = maps[z, y, next_x, m] - a, maps[z, next_y, next_x, m] - b
            dc, dd = maps[next_z, y, next_x, m] - c, maps[next_z, next_y, next_x, m] - d
            a, b, c, d = a + u * da, b + u * db, c + u * dc, d + u * dd
            near, far = a + v * (b - a), c + v * (d - c)
            near_slope, far_slope = da + v * (db - da), dc + v * (dd - dc)
            out[m, 0, i], out[m, 1, i] = near + w * (far - near), far - near
            out[m, 2, i] = b - a + w * (d - c - b + a)
            out[m, 3, i] = near_slope + w * (far_slope - near_slope)
