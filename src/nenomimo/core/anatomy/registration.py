"""Fit the atlas to a brain of any contrast: affine first, and then smoothly deformed.

The image is explained as a sum of the atlas's tissue maps, each with an intensity of its own, and
the mask as the atlas's brain. Places in the scan are in mm along its own axes.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from nenomimo.core.anatomy.atlas import atlas
from nenomimo.core.image.filters import CoarseGrid, blur, blur_within
from nenomimo.core.image.interpolation import interpolate
from nenomimo.core.image.rigid import QUARTER_TURNS
from nenomimo.core.kernels.jit import Array
from nenomimo.core.work import parallel_map

_STEP, _MARGIN = 3.0, 3  # mm of a cell, and cells of background around the brain
_TREND = 25.0  # mm: the width of the uneven gain that is not the atlas's to explain
_OUTLINE = 2.0  # the weight of a mismatch of the masks, beside one deviation of intensity
_STIFFNESS = 6.0  # mm over which the deformation is smoothed
_DEFORMATIONS = 12
_MIDDLE = np.array([0.0, -21.0, 10.0])  # of the atlas's brain, in MNI space
_SIZE = 0.92  # of a usual brain, as a share of the atlas's length


@dataclass(frozen=True, eq=False)
class Cells:
    """A brain on coarse cells, with background around it wherever the scan saw that."""

    values: Array  # standardised, without their slow trend
    share: Array  # of each cell that is brain
    spacing: tuple[float, ...]
    first: Array  # where the first cell lies
    cut: Array  # (3, 2): whether the brain runs on past each face

    @classmethod
    def of(cls, image: Array, mask: Array, spacing: tuple[float, ...], cut: Array) -> Cells | None:
        """From a 3D image that is cropped to its mask. None if that is too thin to fill a cell."""
        coarse = CoarseGrid.of(mask.shape, spacing, _STEP)
        values, share = coarse.down_within(image, mask)
        if not (inside := share > 0.5).any():
            return None
        values = np.clip(values, *np.percentile(values[inside], (0.5, 99)))
        values -= blur_within(values, inside, coarse.spacing, _TREND)
        values /= values[inside].std() or 1
        margins = _MARGIN * ~cut
        first = [coarse.centres(axis)[0] for axis in range(3)] * np.array(spacing)
        first -= margins[:, 0] * coarse.spacing
        return cls(np.pad(values, margins), np.pad(share, margins), coarse.spacing, first, cut)

    @cached_property
    def near(self) -> Array:
        """The cells in the brain, and just around it."""
        return blur(self.share, self.spacing, _STEP) > 0.04

    @cached_property
    def places(self) -> Array:
        """Where those lie (3, n)."""
        return (np.argwhere(self.near) * self.spacing + self.first).T.astype(np.float32)

    def smoothed(self, width: float, count: int | None = None) -> Points:
        """Those cells, or some number of them, after smoothing by a width."""
        share, values = self.share, self.values
        if width:
            share = blur(share, self.spacing, width)
            values = blur(values * self.share, self.spacing, width) / np.maximum(share, 1e-3)
        total = self.places.shape[1]
        some = (
            slice(None) if count is None else np.sort(np.random.default_rng(0).choice(total, count))
        )
        return Points(self.places[:, some], values[self.near][some], share[self.near][some], width)


class Points(NamedTuple):
    """Some cells."""

    places: Array  # (3, n)
    values: Array
    share: Array
    width: float  # mm by which they were smoothed


@cache
def _maps(width: float) -> Array:
    """The brain, and its shares of grey and white matter (x, y, z, 3), as smooth as some points."""
    maps, width = atlas(), float(np.hypot(width, 0.9))
    brain, *tissues = (
        blur(x, maps.grid.spacing, width) for x in (maps.brain, maps.grey, maps.white)
    )
    return np.stack([brain, *(tissue / np.maximum(brain, 0.02) for tissue in tissues)], axis=-1)


class Mismatch:
    """What the atlas leaves unexplained at some points, when they lie at some places in it."""

    def __init__(self, points: Points, mni: Array) -> None:
        grid = atlas().grid
        step, origin = np.float32(grid.spacing[0]), grid.affine[:3, 3:].astype(np.float32)
        maps, slopes = interpolate(_maps(points.width), (mni - origin) / step)
        design, weights = np.vstack([np.ones_like(maps[:1]), maps[1:]]), points.share**2 * maps[0]
        normal = np.float64(design * weights @ design.T) + 1e-3 * np.eye(3)
        self.levels = np.linalg.solve(normal, design @ (weights * points.values)).astype(np.float32)
        self.residuals = errors = points.values - self.levels @ design
        self.fluid = 1 - maps[1] - maps[2]
        centred = points.values - weights @ points.values / (weights.sum() + 1e-6)
        self.explained = float(1 - weights @ errors**2 / (weights @ centred**2 + 1e-6))
        self.overlap = float(
            2 * np.minimum(points.share, maps[0]).sum() / (points.share + maps[0]).sum()
        )
        spread = np.sqrt(weights @ centred**2 / (weights.sum() + 1e-6) + 1e-6)
        weights = np.sqrt(weights / (1 + (errors / spread) ** 2)) / spread  # lesions count less
        self.errors = np.array([_OUTLINE * (points.share - maps[0]), weights * errors])  # (2, n)
        tissue = self.levels[1] * slopes[1] + self.levels[2] * slopes[2]
        self.slopes = np.array([_OUTLINE * slopes[0], weights * tissue]) / step  # (2, 3, n)

    @property
    def merit(self) -> float:
        """Higher for a better fit."""
        return self.explained + 4 * self.overlap


def fit_affine(cells: Cells) -> Array:
    """The matrix (3, 4) from the scan to MNI space. The head may lie in any orientation."""
    centre, volume = cells.places.mean(axis=1), cells.share.sum() * np.prod(cells.spacing)
    size = _SIZE if cells.cut.any() else np.cbrt(volume / atlas().brain.sum() / 8)
    shifts = [np.zeros(3)]
    for axis in np.flatnonzero(cells.cut.any(axis=1)):
        missing = 150 - cells.share.shape[axis] * cells.spacing[axis]
        shifts += [np.eye(3)[axis] * sign * missing / 3 for sign in (-1, 1) if missing > 30]
    starts = [
        np.column_stack([turn, size * _MIDDLE - turn @ (centre + shift)]) / size
        for turn in QUARTER_TURNS
        for shift in shifts
    ]
    for width, count, iterations, kept in ((5, 700, 3, 6), (5, 1500, 6, 2), (2.5, 6000, 6, 1)):
        points = cells.smoothed(width, count)
        fits = [_refined(points, start, iterations) for start in starts]
        starts = [matrix for _, matrix in sorted(fits, key=lambda fit: -fit[0])[:kept]]
    return starts[0]


def _refined(points: Points, matrix: Array, iterations: int) -> tuple[float, Array]:
    """Gauss-Newton steps, which are damped where a slab says little."""
    centre = points.places.mean(axis=1)
    arms = np.vstack([(points.places - centre[:, np.newaxis]) / 50, np.ones_like(points.share)])
    for _ in range(iterations):
        mismatch = Mismatch(points, applied(matrix, points.places))
        jacobian = (
            mismatch.slopes.transpose(1, 0, 2)[:, np.newaxis] * arms[:, np.newaxis]
        ).reshape(12, -1)
        normal = np.float64(jacobian @ jacobian.T)
        normal += (3e-3 * np.trace(normal) + 1e-9) * np.eye(12)
        step = 1.5 * np.linalg.solve(normal, jacobian @ mismatch.errors.ravel()).reshape(3, 4)
        matrix = matrix + np.column_stack(
            [step[:, :3] / 50, step[:, 3] - step[:, :3] @ centre / 50]
        )
    return mismatch.merit, matrix


def applied(matrix: Array, places: Array) -> Array:
    """Places (3, n) after an affine matrix (3, 4)."""
    single = matrix.astype(np.float32)
    return single[:, :3] @ places + single[:, 3:]


def fit_deformation(cells: Cells, matrix: Array) -> tuple[Array, Mismatch]:
    """The move (3, *cells) in MNI space that follows the affine, and what is still unexplained."""
    moves, everywhere = np.zeros((3, cells.share.size), np.float32), cells.smoothed(0)
    start, flat = applied(matrix, everywhere.places), np.flatnonzero(cells.near)
    # The move is smooth, so each step needs only one of four lattices of the cells.
    first, second, third = np.nonzero(cells.near)
    lattice = 2 * ((first + third) % 2) + (second + third) % 2

    def spread(at: Array, values: Array) -> Array:
        scratch = np.zeros(cells.share.shape, np.float32)
        scratch.flat[at] = values
        return blur(scratch, cells.spacing, _STIFFNESS).ravel()

    for some in islice(cycle([np.flatnonzero(lattice == n) for n in range(4)]), _DEFORMATIONS):
        places, values, share = (x.take(some, -1) for x in everywhere[:3])
        points, at = Points(places, values, share, 0), flat[some]
        mismatch = Mismatch(points, start.take(some, 1) + moves.take(at, 1))
        squares = np.square(mismatch.slopes).sum(axis=(0, 1)) / 3
        pulls = (mismatch.slopes * mismatch.errors[:, np.newaxis]).sum(axis=0)
        stiffness, *steps = parallel_map(partial(spread, at), [squares, *pulls])
        stiffness += 0.3 * stiffness[at].mean()
        for move, step in zip(moves, steps, strict=True):
            move += step / stiffness
    return moves.reshape(3, *cells.share.shape), Mismatch(everywhere, start + moves.take(flat, 1))
