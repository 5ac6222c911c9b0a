"""Tell a region from its surroundings, given a box around it.

Region and surroundings are a two-class mixture with free-form histograms for densities, under a
mean-field spatial prior. They are refitted in turn on a coarse grid, and an ellipsoid in the box
keeps them from drifting. The answer is the log-odds of every voxel.
"""

import numpy as np
from scipy.special import expit

from nenomimo.core.image.boxes import Box, corner, sides, within
from nenomimo.core.image.filters import CoarseGrid, blur, blur_within
from nenomimo.core.image.morphology import fill_holes
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.looks import Looks, Patch

CERTAIN = 8.0  # the log-odds of what is not in doubt
_RING = 8.0  # mm around the box, which are surely not the region
_RADIUS, _STEEPNESS = 0.65, 5.0  # of the prior, in half sides of the box
_YIELD = 0.6  # how far the prior's size follows the region's, so that a loose box works
_REACH, _COUPLING = 3.0, 2.0  # of the spatial prior: its width in mm, and its strength
_TRUST = 1.5  # the weight of a voxel's own intensities
_ITERATIONS = 12
_BINS, _JOINT_BINS = 64, 24
_COARSE_VOXELS = 120_000


class _Codes:
    """Intensities as bins: fine ones for the leading contrast, and a joint one for up to three."""

    def __init__(self, sample: Array) -> None:
        """`sample` is (C, voxels)."""
        self._low, high = np.percentile(sample, (0.5, 99.5), axis=1).astype(np.float32)
        self._span = np.maximum(high - self._low, 1e-3)
        count = len(sample)
        self.groups: list[tuple[tuple[int, ...], int]] = [((0,), _BINS)]
        if count > 1:  # the leading contrast with each two of the others
            self.groups += [
                ((0, *range(c, min(c + 2, count))), _JOINT_BINS) for c in range(1, count, 2)
            ]
        others = len(self.groups) - 1
        self.weights = [0.5, *[0.5 / others] * others] if others else [1.0]

    def of(self, looks: Array) -> list[Array]:
        """The bin of each voxel, for each group of contrasts."""
        scaled = [
            np.clip((values - low) / span, 0, 0.9999)
            for values, low, span in zip(looks, self._low, self._span, strict=True)
        ]
        codes = []
        for channels, bins in self.groups:
            code = np.zeros(looks.shape[1:], np.int16)
            for channel in channels:
                code = code * bins + (scaled[channel] * bins).astype(np.int16)
            codes.append(code)
        return codes

    def tables(self, codes: list[Array], inner: Array, outer: Array) -> list[Array]:
        """The log-likelihood ratio of each bin, from the voxels of a region and around it."""
        tables = []
        for code, (channels, bins), weight in zip(codes, self.groups, self.weights, strict=True):
            shape = (1, 1, *[bins] * len(channels))[-3:]
            densities = []
            for members in (inner, outer):
                counts = np.bincount(code.ravel(), members.ravel(), bins ** len(channels))
                density = blur(counts.reshape(shape), (1, 1, 1), 1.5).ravel()
                densities.append(density / max(density.sum(), 1e-9) + 1e-3 / density.size)
            ratio = np.log(densities[0] / densities[1])
            tables.append((weight * _TRUST * 6 * np.tanh(ratio / 6)).astype(np.float32))
        return tables


def _evidence(tables: list[Array], codes: list[Array]) -> Array:
    return np.asarray(sum(table.take(code) for table, code in zip(tables, codes, strict=True)))


def _ellipsoid(box: Box, places: list[Array]) -> Array:
    """The prior log-odds, at indices along each axis, that a region fills a box's middle."""
    centre, half = corner(box) + (np.array(sides(box)) - 1) / 2, np.array(sides(box)) / 2
    squares = [np.float32((at - c) / h) ** 2 for at, c, h in zip(places, centre, half, strict=True)]
    return _STEEPNESS * (_RADIUS - np.sqrt(sum(np.ix_(*squares))))


def fit_region(looks: Looks, box: Box) -> Patch:
    """The log-odds that each voxel of a box belongs to the region that the box is drawn around."""
    wide, inside = looks.around(box, _RING), looks.mask[box]
    isolated = looks.mask[wide].sum() == inside.sum() and not looks.mask[wide].all()
    if isolated or (not inside.all() and inside.sum() < 8):  # the mask itself outlines it
        return Patch(box, np.where(inside, CERTAIN, -CERTAIN).astype(np.float32))
    lengths = np.compress(np.greater(sides(wide), 1), np.multiply(sides(wide), looks.spacing))
    step = (lengths.prod() / _COARSE_VOXELS) ** (1 / max(lengths.size, 1))
    coarse, inner = CoarseGrid.of(sides(wide), looks.spacing, step), within(box, wide)
    picks = [np.rint(coarse.centres(axis)).astype(int) for axis in range(3)]
    fine, valid = looks.on(wide), looks.mask[wide][np.ix_(*picks)]
    sample = fine[np.ix_(np.arange(looks.count), *picks)]
    ranges = [(at >= side.start) & (at < side.stop) for at, side in zip(picks, inner, strict=True)]
    allowed = valid & np.einsum("i,j,k", *ranges)

    binning = _Codes(sample[:, valid] if valid.any() else fine[:, looks.mask[wide]])
    codes = binning.of(sample)
    shape = _ellipsoid(inner, [coarse.centres(axis) for axis in range(3)])
    reach = min(_REACH, max(np.multiply(sides(box), looks.spacing)) / 10)
    cover = np.maximum(blur(valid, coarse.spacing, reach), 1e-6)
    share, offset = expit(1.2 * shape + 0.3) * allowed, 0.0
    for _ in range(_ITERATIONS):
        tables = binning.tables(codes, share, valid - share)
        around = blur(2 * share - valid, coarse.spacing, reach) / cover
        context = shape + np.float32(_YIELD * offset - 0.2) + _COUPLING * around
        region = allowed & (_evidence(tables, codes) + context > 0)
        if not region.any():
            break
        share = np.float32(fill_holes(region) & allowed)
        # A Newton step towards the offset at which the prior expects a region of this size.
        prior = expit(shape[allowed] + np.float32(offset))
        offset += np.clip((share.sum() - prior.sum()) / (prior @ (1 - prior) + 1), -2, 2)

    odds = _evidence(tables, binning.of(fine[:, *inner])) + coarse.up(context, inner)
    odds = blur_within(odds, inside, looks.spacing, 0.6)
    return Patch(box, np.where(inside, np.clip(odds, -CERTAIN, CERTAIN), -CERTAIN))
