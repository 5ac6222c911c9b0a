"""Fit tissues and bias fields together, on a sample of the voxels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import scipy  # its parts load on first use
from scipy.spatial.distance import cdist
from scipy.special import entr

from nenomimo.core.anatomy.atlas_fit import Expected
from nenomimo.core.kernels.jit import Array
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.adaptive.anchoring import anchored_field, are_tissues, tissue_means
from nenomimo.core.tissue.adaptive.bias import Basis, ResidualField
from nenomimo.core.tissue.adaptive.partial_volume import (
    Anchors,
    PartialVolumeMixture,
    features,
    iterate_em,
    pooled,
)
from nenomimo.core.tissue.partitions import k_means, members, overall_silhouette

_BLOCK = 8  # iterations of EM between steps of the field, and between looks at the likelihood
_FIELD_STEPS = 16
_FIELD_TOLERANCE = 1e-3  # a step of the log gain that is too small to matter
_OVERRELAXATION = (
    1.5  # each step falls short, as classes still hold some of the field in their widths
)
# The second start gives rare intensities a class. It must be clearly better, in log-likelihood of
# a voxel, lest a few bright vessels take a class from the tissues.
_START_POWERS, _LEAST_GAIN = (1.0, 0.5), 0.01


@dataclass
class EmFit:
    """A mixture, and how EM came to it."""

    tissues: PartialVolumeMixture
    likelihoods: list[float] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Sample:
    """Denoised, standardised voxels, and where they lie."""

    points: Array  # (C, n)
    zeros: Array  # (C,)
    basis: Basis
    expected: Expected | None = None  # by the atlas, if that fits

    def corrected(self, fields: Array) -> Array:
        """The points without some bias fields (C, terms)."""
        return self.basis.corrected(self.points, self.zeros, fields)


def fit_fields(sample: Sample, k: int, settings: Settings) -> Array:
    """Bias fields (C, terms), as much as K classes give evidence for."""
    fields, tissues = np.zeros((len(sample.points), sample.basis.degrees.size)), None
    if fields.size == 0 or not settings.corrects_bias:
        return fields
    if sample.expected is not None:
        pairs = zip(sample.points, sample.zeros, strict=True)
        return np.array([anchored_field(sample.basis, *pair, sample.expected) for pair in pairs])
    at_first: list[ResidualField] = []
    for _ in range(_FIELD_STEPS):
        points = sample.corrected(fields)
        centres, counts, cell = pooled(points)
        tissues = tissues or _start(centres, counts, k, 1.0, None, settings)
        tissues, _ = iterate_em(tissues, centres, counts, _BLOCK, None)
        pure = tissues.e_step(features(centres))[0][:k].take(cell, axis=1)
        residuals = [
            ResidualField(sample.basis, tissues, pure, values, channel, zero)
            for channel, (values, zero) in enumerate(zip(points, sample.zeros, strict=True))
        ]
        at_first = at_first or residuals
        steps = np.array([residual.step() for residual in residuals])
        fields += _OVERRELAXATION * steps
        if np.linalg.norm(steps, axis=1).max() < _FIELD_TOLERANCE:
            break
    fields = np.array([*map(ResidualField.supported, residuals, fields)])
    # A false field can slide one class onto its neighbour, after which the two agree about it.
    fields *= np.array([*map(ResidualField.points_to, at_first, fields)])[:, np.newaxis]
    # With more classes in the image than K, a false field can please them all.
    sharper = [
        _entropy(new) < _entropy(old)
        for new, old in zip(sample.corrected(fields), sample.points, strict=True)
    ]
    return fields * np.array(sharper)[:, np.newaxis]


def _entropy(values: Array) -> float:
    """Of the histogram of standardised values, each shared between its two nearest bins."""
    low, part = np.divmod((values - values.min()) / 0.08, 1)
    counts = np.bincount(np.append(low, low + 1).astype(int), np.append(1 - part, part))
    return float(entr(counts / values.size).sum())


def fit_tissues(points: Array, k: int, seed_means: Array | None, settings: Settings) -> EmFit:
    """K classes. The first are those with scribbles, whose means (n, C) may be given."""
    centres, counts, _ = pooled(points)
    anchors = None
    if seed_means is not None:
        means = np.pad(seed_means, ((0, k - len(seed_means)), (0, 0)))
        anchors = Anchors(means, np.arange(k) < len(seed_means))

    starts = [_start(centres, counts, k, power, seed_means, settings) for power in _START_POWERS]
    plain, rare = (_fitted(start, centres, counts, anchors, settings) for start in starts)
    return rare if rare.likelihoods[-1] > plain.likelihoods[-1] + _LEAST_GAIN else plain


def fit_brain(points: Array, expected: Expected, healthy: bool, settings: Settings) -> EmFit | None:
    """CSF, grey and white matter, from where the atlas puts them. None if they do not come apart.

    With faint contrast a histogram cannot say where grey ends. In a healthy brain the atlas then
    does; in any other, a tumour may need one of the classes.
    """
    if (means := tissue_means(points, expected)) is None:
        return None
    centres, counts, cell = pooled(points)
    start = PartialVolumeMixture.starting(centres, counts, means, settings.partial_volume)

    def fits() -> Iterator[EmFit]:
        if healthy:
            yield _fitted(start, centres, counts, Anchors(means, np.array([1, 0, 0])), settings)
            yield _fitted(start, centres, counts, Anchors(means, np.full(3, 20), shares), settings)
        else:
            free = fit_tissues(points, 3, None, settings)
            _, order = scipy.optimize.linear_sum_assignment(cdist(means, free.tissues.means))
            yield replace(free, tissues=free.tissues.in_order(order))

    shares = expected.tissues.mean(axis=1)
    for fitted in fits():
        resp = fitted.tissues.sides @ fitted.tissues.e_step(features(centres))[0]
        if are_tissues(resp[:, cell], expected):
            return fitted
    return None


def _fitted(
    start: PartialVolumeMixture,
    centres: Array,
    counts: Array,
    anchors: Anchors | None,
    settings: Settings,
) -> EmFit:
    fitted = EmFit(start)
    while not fitted.converged and (left := settings.max_iterations - len(fitted.likelihoods)) > 0:
        fitted.tissues, likelihoods = iterate_em(
            fitted.tissues, centres, counts, min(left, _BLOCK), anchors
        )
        fitted.likelihoods += likelihoods
        # The likelihood has long plateaus, so this is stricter than for the spatial models.
        gains = np.abs(np.diff(likelihoods))
        fitted.converged = bool(gains.size and gains.mean() < settings.tolerance / 20)
    return fitted


def silhouettes(lead: Array, ks: range, settings: Settings) -> dict[int, float]:
    """The overall silhouette of each K on one contrast (1, n)."""
    centres, counts, _ = pooled(lead)
    scores = {}
    for k in ks:
        start = _start(centres, counts, k, 1.0, None, settings)
        tissues, _ = iterate_em(start, centres, counts, 4 * _BLOCK, None)
        resp, _ = tissues.e_step(features(np.clip(centres, *tissues.ends)))
        classes = (tissues.sides @ resp).argmax(axis=0)
        scores[k] = overall_silhouette(centres[0], counts, classes, k)
    return scores


def _start(
    points: Array, counts: Array, k: int, power: float, seed_means: Array | None, settings: Settings
) -> PartialVolumeMixture:
    means = _k_means(points, counts.astype(np.float64) ** power, k)
    if seed_means is not None:  # each takes the place of the nearest
        _, taken = scipy.optimize.linear_sum_assignment(cdist(seed_means, means, "sqeuclidean"))
        means = np.vstack([seed_means, np.delete(means, taken, axis=0)])
    return PartialVolumeMixture.starting(points, counts, means, settings.partial_volume)


def _k_means(points: Array, weights: Array, k: int) -> Array:
    """Centres (K, C). Each contrast offers its own exact division, which Lloyd's method refines."""
    found = []
    for values in points:
        centres, _, cell = pooled(values[np.newaxis])
        if centres.size < k:  # spare classes start between the others, and stay empty
            classes = cell
        else:
            classes = k_means(centres[0], np.bincount(cell, weights), k)[cell]
        for _ in range(1 if len(points) == 1 else 10):
            resp = members(classes, weights, k) + 1e-12
            means = resp @ points.T / resp.sum(axis=1, keepdims=True)
            distances = cdist(means, points.T, "sqeuclidean")
            classes = distances.argmin(axis=0)
        found.append((distances.min(axis=0) @ weights, means))
    return min(found, key=lambda pair: pair[0])[1]
