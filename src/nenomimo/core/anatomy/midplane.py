"""The plane about which a scan is most nearly symmetric: a head's or a trunk's mid-sagittal."""

from typing import NamedTuple

import numpy as np

from nenomimo.core.image.filters import blur
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.interpolation import interpolate
from nenomimo.core.kernels.jit import Array

_CELLS, _POINTS = 64, 6000  # along the longest side; and those that are compared
_WIDTHS = (3.0, 1.5, 0.7)  # cells of smoothing, from coarse to fine
_MOST_TILT = 0.6  # as a tangent


class Plane(NamedTuple):
    """A plane in RAS+ mm, which faces the patient's right."""

    point: Array
    normal: Array

    @classmethod
    def through_middle(cls, grid: Grid) -> Plane:
        """The sagittal plane through the middle of the field of view."""
        return cls(grid.places((np.array(grid.shape) - 1) / 2), np.eye(3)[0])

    def rightwards(self, places: Array) -> Array:
        """The signed distance of some places (..., 3)."""
        return (places - self.point) @ self.normal

    def mirrored(self, places: Array) -> Array:
        """Places (n, 3) on the other side."""
        return places - 2 * np.outer(self.rightwards(places), self.normal)


def mid_plane(image: Array, grid: Grid) -> Plane:
    """That of a 3D array, by Gauss-Newton steps from the plane through its body's middle."""
    cell = np.multiply(grid.shape, grid.spacing).max() / _CELLS
    strides = np.maximum(cell // np.array(grid.spacing), 1).astype(int)
    values = np.nan_to_num(np.float32(image[*(slice(None, None, n) for n in strides)]), posinf=0)
    grid = Grid(values.shape, grid.affine * (*strides, 1))
    low, high = np.percentile(values, (1, 98))
    if high <= low:
        return Plane.through_middle(grid)
    values = np.clip((values - low) / (high - low), 0, 1)
    body = np.argwhere(values > 0.15)
    plane = Plane(grid.places(body.mean(axis=0)), np.eye(3)[0])
    body = body[:: 1 + len(body) // _POINTS]
    places, back = grid.places(body), np.linalg.inv(grid.steps)
    for width in _WIDTHS:
        smooth = blur(values, grid.spacing, width * cell)
        for _ in range(5):
            at = (plane.mirrored(places) - grid.affine[:3, 3]) @ back.T
            (twins,), (slopes,) = interpolate(smooth[..., np.newaxis], at.T)
            errors, slopes, arms = smooth[*body.T] - twins, slopes.T @ back, places - plane.point
            facing, height = slopes @ plane.normal, plane.rightwards(places)
            tilts = (-2 * (arms[:, a] * facing + height * slopes[:, a]) / 50 for a in (1, 2))
            jacobian = np.array([2 * facing, *tilts])
            weighted = jacobian / (1 + (errors / (2 * np.median(np.abs(errors)) + 1e-4)) ** 2)
            normal = weighted @ jacobian.T
            normal += (1e-3 * np.trace(normal) + 1e-12) * np.eye(3)
            shift, *turn = np.linalg.solve(normal, weighted @ errors).clip(-2 * cell, 2 * cell)
            way = (plane.normal / plane.normal[0] + np.divide((0, *turn), 50)).clip(
                (1, -_MOST_TILT, -_MOST_TILT), (1, _MOST_TILT, _MOST_TILT)
            )
            plane = Plane(plane.point + shift * plane.normal, way / np.linalg.norm(way))
    return plane
