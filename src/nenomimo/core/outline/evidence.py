"""What a region looks like: a mixture of it and its surroundings, and the network's input.

The two classes have histograms for densities, which are fitted to the prompts and to the last
outline. Nothing here depends on the scale or the sign of the intensities.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.cues import CueMaps

GUIDES, INPUTS = 6, 13  # maps that `guides` and `network_input` give
_BINS, _JOINT_BINS = 64, 14
_RANGE = 3.2  # of the compressed intensities that the bins cover
_MAGNIFY = 3.5  # how much finer differences count near the region's own intensity


class _Table(NamedTuple):
    """The log-likelihood ratio of each bin of some contrasts."""

    contrasts: tuple[int, ...]
    bins: int
    ratios: Array


class RegionMixture:
    """A region and its surroundings, in any number of contrasts."""

    def __init__(self, contrasts: Array, cues: CueMaps, last: Array) -> None:
        """`contrasts` is (C, *cells), and `last` the probability of the region so far."""
        points, (inner, outer) = contrasts.reshape(len(contrasts), -1), _memberships(cues, last)
        self._centre = points @ inner
        gaps = points - self._centre[:, np.newaxis]
        roots = np.sqrt(np.abs(gaps))  # so that air and bright fluid do not drown a faint edge
        signs = np.where(np.copysign(roots, gaps).mean(axis=1) > 0, -1, 1)  # the region is bright
        self._scale = (signs / (1.8 * np.square(roots.mean(axis=1)) + 1e-6)).astype(np.float32)
        gaps *= self._scale[:, np.newaxis]
        spread = (gaps * inner) @ gaps.T
        self._whiten = np.linalg.inv(np.linalg.cholesky(spread + 0.02 * np.eye(len(gaps))))
        self._direction = _discriminant(gaps, outer, spread)

        levels, count = _compressed(gaps), len(gaps)
        groups = [(0,), *((0, *range(c, min(c + 2, count))) for c in range(1, count, 2))]
        self._tables = [_table(levels, group, inner, outer) for group in groups]

    def guides(self, contrasts: Array, last: Array) -> Array:
        """The maps (GUIDES, *shape) that the log-odds follow from voxel to voxel, on any grid."""
        points = contrasts.reshape(len(contrasts), -1)
        gaps = (points - self._centre[:, np.newaxis]) * self._scale[:, np.newaxis]
        levels = _compressed(gaps)
        lead, *joint = (t.ratios[_codes(levels, t.contrasts, t.bins)] for t in self._tables)
        distances = np.square(np.float32(self._whiten) @ gaps).mean(axis=0)
        maps = [
            levels[0],
            _compressed(self._direction @ gaps) if joint else levels[0],
            lead,
            sum(joint) / len(joint) if joint else lead,
            3 / (1 + distances / 2) - 1.5,
            2 * last.ravel(),
        ]
        return np.array(maps, np.float32).reshape(GUIDES, *last.shape)


def network_input(contrasts: Array, cues: CueMaps, last: Array) -> tuple[Array, RegionMixture]:
    """The maps (INPUTS, *cells) that the network takes, of which the first are the guides."""
    mixture = RegionMixture(contrasts, cues, last)
    guides = mixture.guides(contrasts, last)
    axes = [axis + 1 for axis in range(3) if last.shape[axis] > 1]
    slopes = np.gradient(guides[: 1 + (len(contrasts) > 1)], axis=axes)
    edges = np.log(1 + 4 * np.sqrt(sum(np.square(slope).mean(axis=0) for slope in slopes))) - 0.6
    weights = np.array([1.5, 2, 4, 4, 2, 2], np.float32).reshape(-1, 1, 1, 1)
    return np.concatenate([guides, [1.5 * edges], weights * cues]), mixture


def _memberships(cues: CueMaps, last: Array) -> tuple[Array, Array]:
    """How much each cell counts for the region, and for its surroundings. Each sums to 1."""

    def unit(weights: Array, least: float = 1e-9) -> Array:
        return weights / max(weights.sum(), least)

    sure, on_slice = np.square(np.square(last)), np.square(cues.near_drawn)
    drawn = np.clip(3 * cues.drawn, 0, 1)
    marked = np.square(cues.inside)
    inner = 2 * unit(sure, 10) + 2 * unit(drawn * on_slice, 1) + 0.4 * unit(marked, 0.1)
    inner += unit(np.square(np.square(marked)), 0.01)
    inner += 0.2 * unit(np.square(np.square(cues.middle))) + 1e-9
    outer = (1 - last) * (1 - cues.inside) * (1 - 0.7 * cues.box) * (1 - drawn) + 1e-6
    outer = unit(outer) + 0.3 * unit(np.square(cues.outside), 0.1)
    outer += unit(np.clip(-3 * cues.drawn, 0, 1) * on_slice, 1)
    return unit(inner).ravel(), unit(outer).ravel()


def _compressed(gaps: Array) -> Array:
    """The inverse hyperbolic sine, written out, as numpy's own is ten times slower."""
    sizes = np.abs(_MAGNIFY * gaps)
    return np.copysign(0.8 * np.log(sizes + np.sqrt(np.square(sizes) + 1)), gaps)


def _discriminant(gaps: Array, outer: Array, spread: Array) -> Array:
    """Fisher's direction, from the surroundings to the region, scaled to unit deviation."""
    centre = gaps @ outer
    pooled = spread + (gaps * outer) @ gaps.T - np.outer(centre, centre)
    direction = -np.linalg.solve(pooled + 0.05 * np.eye(len(gaps)), centre).astype(np.float32)
    return direction / ((direction @ gaps).std() + 1e-9)


def _codes(levels: Array, contrasts: tuple[int, ...], bins: int) -> Array:
    codes = np.zeros(levels.shape[1], np.intp)
    for contrast in contrasts:
        place = (levels[contrast] + _RANGE) * np.float32(bins / (2 * _RANGE))
        codes = codes * bins + np.clip(place, 0, bins - 1).astype(np.intp)
    return codes


def _table(levels: Array, contrasts: tuple[int, ...], inner: Array, outer: Array) -> _Table:
    bins, width = (_BINS, 1.5) if len(contrasts) == 1 else (_JOINT_BINS, 0.6)
    codes, shape = _codes(levels, contrasts, bins), (bins,) * len(contrasts)
    densities = [
        ndimage.gaussian_filter(np.bincount(codes, each, np.prod(shape)).reshape(shape), width)
        + 0.03 / np.prod(shape)
        for each in (inner, outer)
    ]
    ratios = 2.5 * np.tanh(np.log(densities[0] / densities[1]) / 4)
    return _Table(contrasts, bins, ratios.ravel().astype(np.float32))
