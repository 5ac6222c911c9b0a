"""Fit tissues and bias fields together, on a sample of the voxels."""

from dataclasses import dataclass, field

import numpy as np
import scipy  # its parts load on first use
from scipy.spatial.distance import cdist
from scipy.special import entr

from nenomimo.core.bias import Basis, Residue
from nenomimo.core.jit import Array
from nenomimo.core.partial_volume import Anchors, Tissues, features, improved, pooled
from nenomimo.core.partitions import k_means, members, overall_silhouette
from nenomimo.core.settings import Settings

_BLOCK = 8  # iterations of EM between steps of the field, and between looks at the likelihood
_FIELD_STEPS = 16
_SETTLED = 1e-3  # a step of the log gain that is too small to matter
_OVERSHOOT = 1.5  # each step falls short, as classes still hold some of the field in their widths
# The second start gives rare intensities a class. It must be clearly better, in log-likelihood of
# a voxel, lest a few bright vessels take a class from the tissues.
_START_POWERS, _CLEARLY = (1.0, 0.5), 0.01


@dataclass
class Climb:
    """A mixture, and how EM came to it."""

    tissues: Tissues
    heights: list[float] = field(default_factory=list)
    converged: bool = False


@dataclass(frozen=True)
class Sample:
    """Denoised, standardised voxels, and where they lie."""

    points: Array  # (C, n)
    zeros: Array  # (C,)
    basis: Basis

    def corrected(self, fields: Array) -> Array:
        """The points without some bias fields (C, terms)."""
        return self.basis.corrected(self.points, self.zeros, fields)


def fit_fields(sample: Sample, k: int, settings: Settings) -> Array:
    """Bias fields (C, terms), as much as K classes give evidence for."""
    fields, tissues = np.zeros((len(sample.points), sample.basis.degrees.size)), None
    if fields.size == 0 or not settings.corrects_bias:
        return fields
    for _ in range(_FIELD_STEPS):
        points = sample.corrected(fields)
        centres, counts, cell = pooled(points)
        tissues = tissues or _start(centres, counts, k, 1.0, None, settings)
        tissues, _ = improved(tissues, centres, counts, _BLOCK, None)
        pure = tissues.e_step(features(centres))[0][:k].take(cell, axis=1)
        residues = [
            Residue(sample.basis, tissues, pure, values, channel, zero)
            for channel, (values, zero) in enumerate(zip(points, sample.zeros, strict=True))
        ]
        steps = np.array([residue.step() for residue in residues])
        fields += _OVERSHOOT * steps
        if np.linalg.norm(steps, axis=1).max() < _SETTLED:
            break
    fields = np.array([*map(Residue.supported, residues, fields)])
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


def fit_tissues(points: Array, k: int, scribbled: Array | None, settings: Settings) -> Climb:
    """K classes. The first are those with scribbles, whose means (n, C) may be given."""
    centres, counts, _ = pooled(points)
    anchors = None
    if scribbled is not None:
        means = np.pad(scribbled, ((0, k - len(scribbled)), (0, 0)))
        anchors = Anchors(means, np.arange(k) < len(scribbled))

    def run(climb: Climb, limit: int) -> Climb:
        while not climb.converged and (left := limit - len(climb.heights)) > 0:
            climb.tissues, heights = improved(
                climb.tissues, centres, counts, min(left, _BLOCK), anchors
            )
            climb.heights += heights
            # The likelihood has long plateaus, so this is stricter than for the spatial models.
            gains = np.abs(np.diff(heights))
            climb.converged = bool(gains.size and gains.mean() < settings.tolerance / 20)
        return climb

    starts = [_start(centres, counts, k, power, scribbled, settings) for power in _START_POWERS]
    plain, rare = (run(Climb(start), settings.max_iterations) for start in starts)
    return rare if rare.heights[-1] > plain.heights[-1] + _CLEARLY else plain


def silhouettes(lead: Array, ks: range, settings: Settings) -> dict[int, float]:
    """The overall silhouette of each K on one contrast (1, n)."""
    centres, counts, _ = pooled(lead)
    scores = {}
    for k in ks:
        start = _start(centres, counts, k, 1.0, None, settings)
        tissues, _ = improved(start, centres, counts, 4 * _BLOCK, None)
        shares, _ = tissues.e_step(features(np.clip(centres, *tissues.ends)))
        classes = (tissues.sides @ shares).argmax(axis=0)
        scores[k] = overall_silhouette(centres[0], counts, classes, k)
    return scores


def _start(
    points: Array, counts: Array, k: int, power: float, scribbled: Array | None, settings: Settings
) -> Tissues:
    means = _k_means(points, counts.astype(np.float64) ** power, k)
    if scribbled is not None:  # each takes the place of the nearest
        _, taken = scipy.optimize.linear_sum_assignment(cdist(scribbled, means, "sqeuclidean"))
        means = np.vstack([scribbled, np.delete(means, taken, axis=0)])
    return Tissues.starting(points, counts, means, settings.partial_volume)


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
            shares = members(classes, weights, k) + 1e-12
            means = shares @ points.T / shares.sum(axis=1, keepdims=True)
            distances = cdist(means, points.T, "sqeuclidean")
            classes = distances.argmin(axis=0)
        found.append((distances.min(axis=0) @ weights, means))
    return min(found, key=lambda pair: pair[0])[1]
