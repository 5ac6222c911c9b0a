"""A user's prompts, drawn on a crop's cells for the network."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.image.boxes import Box, corner, on_slice, sides
from nenomimo.core.image.filters import resized
from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.outline.crop import Crop

_REACH = 13  # a mark fades by e over this share of a crop's side
_DEEP = 5  # the same, for the distance into a lasso that counts as certain


class Lasso(NamedTuple):
    """All of the region on one slice."""

    axis: int
    at: int
    mask: Array  # in the scan's shape, but for a length of 1 along `axis`


def _no_points() -> Array:
    return np.zeros((0, 3), np.int64)


class CueMaps(NamedTuple):
    """Each has the shape of the cells."""

    box: Array
    middle: Array  # of the box
    inside: Array
    outside: Array
    drawn: Array  # from -1 to 1: how far inside the lassos, carried from slice to slice
    near_drawn: Array  # 1 on a drawn slice, and fading


@dataclass(frozen=True, eq=False)
class Cues:
    """Prompts in a scan's window."""

    box: Box | None = None
    inside: Array = field(default_factory=_no_points)
    outside: Array = field(default_factory=_no_points)
    lassos: tuple[Lasso, ...] = ()

    def with_marks(self, points: Array, sign: int) -> Cues:
        """With more voxels (n, 3) that are inside or, for a sign of -1, outside."""
        if sign > 0:
            return replace(self, inside=np.vstack([self.inside, points]))
        return replace(self, outside=np.vstack([self.outside, points]))

    def on(self, crop: Crop) -> CueMaps:
        """The maps for one crop."""
        maps = CueMaps(*np.zeros((len(CueMaps._fields), *crop.cells), np.float32))
        if self.box is not None:
            maps.box[:], maps.middle[:] = _box_maps(self.box, crop)
        for points, out in ((self.inside, maps.inside), (self.outside, maps.outside)):
            cells = np.unique(np.rint(2 * crop.cells_at(points)), axis=0) / 2
            _draw_marks(np.ascontiguousarray(cells), crop.cells[-1] / _REACH, out)
        total = np.array(1e-9)
        for axis in {lasso.axis for lasso in self.lassos}:
            drawn, near = _lasso_maps([each for each in self.lassos if each.axis == axis], crop)
            maps.drawn[:] += drawn * (near + 1e-4)
            total = total + near + 1e-4
            np.maximum(maps.near_drawn, near, out=maps.near_drawn)
        maps.drawn[:] /= total
        return maps


def _box_maps(box: Box, crop: Crop) -> tuple[Array, Array]:
    shares = [(crop.centres(a) + 0.5 - corner(box)[a]) / sides(box)[a] for a in range(3)]
    inside = np.ix_(*(np.float32((at >= 0) & (at <= 1)) for at in shares))
    middle = np.ix_(*(np.sin(np.pi * np.clip(at, 0, 1), dtype=np.float32) for at in shares))
    return math.prod(inside), math.prod(middle)  # type: ignore[return-value]


@kernel
def _draw_marks(points: Array, reach: float, out: Array) -> None:
    cut = 4 * reach
    for i in range(points.shape[0]):
        z0, y0, x0 = points[i]
        for z in range(max(int(z0 - cut), 0), min(int(z0 + cut) + 1, out.shape[0])):
            for y in range(max(int(y0 - cut), 0), min(int(y0 + cut) + 1, out.shape[1])):
                for x in range(max(int(x0 - cut), 0), min(int(x0 + cut) + 1, out.shape[2])):
                    apart = math.sqrt((z - z0) ** 2 + (y - y0) ** 2 + (x - x0) ** 2)
                    out[z, y, x] = max(out[z, y, x], max(1 - apart / cut, 0.0) ** 3)


def _lasso_maps(lassos: list[Lasso], crop: Crop) -> tuple[Array, Array]:
    """Signed distances that are interpolated between parallel slices, and the nearness of those."""
    lassos = sorted(lassos, key=lambda lasso: lasso.at)
    axis, at = lassos[0].axis, [lasso.at for lasso in lassos]
    plane = tuple(1 if a == axis else n for a, n in enumerate(crop.cells))
    box = on_slice(crop.box, axis, 0)
    depths = [_signed_depth(resized(each.mask[box], plane) > 0.5) for each in lassos]
    centres, lying = crop.centres(axis), [-1 if a == axis else 1 for a in range(3)]
    weights = (np.interp(centres, at, row).reshape(lying) for row in np.eye(len(at)))
    apart = np.maximum(np.abs(centres[:, np.newaxis] - at).min(axis=1) - 0.5, 0) / crop.steps[axis]
    drawn = sum(weight * depth for weight, depth in zip(weights, depths, strict=True))
    return np.asarray(drawn), np.exp(-apart * _REACH / crop.cells[-1]).reshape(lying)


def _signed_depth(mask: Array) -> Array:
    if mask.all() or not mask.any():
        return np.where(mask, 1.0, -1.0)
    inner, outer = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    depth = np.where(mask, inner - 0.5, 0.5 - outer)
    return np.tanh(depth * 2 * _DEEP / max(mask.shape))
