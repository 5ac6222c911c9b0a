"""A mixture of pure tissues and of voxels that blend two of them, for any number of contrasts.

A state is a pure class, or one step along the way between two neighbouring classes. Each state is
a Gaussian. Points are (C, n), in standardised units.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

from nenomimo.core.kernels.jit import Array

STEPS = 6  # between two classes; even, so that no state is half and half
_FLOOR = 1 / 24  # of a class's width, as a share of the way to its nearest neighbour
_OUTLIERS = 1e-4  # the density, for each contrast, of what belongs to no class
_SHARED = 0.1  # each class's covariance is drawn to the pooled one, as by this share of voxels


class Anchors(NamedTuple):
    """Where scribbles, or the atlas, say that classes lie."""

    means: Array  # (K, C)
    given: Array  # (K,): how much each mean counts, with 1 for as much as the rest of its class
    shares: Array | None = None  # (K,): of the voxels, if those are known too


@dataclass(frozen=True)
class PartialVolumeMixture:
    """Pure classes, and how much of the image is pure or a blend."""

    means: Array  # (K, C)
    covariances: Array  # (K, C, C)
    pairs: Array  # (P, 2): the classes that blend
    weights: Array  # (K + P,)

    @classmethod
    def starting(
        cls, points: Array, counts: Array, means: Array, blend: bool
    ) -> PartialVolumeMixture:
        """Classes of one width around some means. Each blends with its nearest neighbours."""
        gaps = points.T[:, np.newaxis] - means
        nearest = (gaps**2).sum(axis=2).argmin(axis=1)
        own = gaps[np.arange(len(gaps)), nearest]
        pooled = (own.T * counts) @ own / counts.sum() + 1e-4 * np.eye(len(points))
        pairs = _neighbours(means)[: len(means) * blend]
        pure = np.bincount(nearest, counts, len(means)) / counts.sum() + 1e-3
        weights = np.append(pure, pure[pairs].min(axis=1))
        return cls(means, np.array([pooled] * len(means)), pairs, weights / weights.sum())

    @cached_property
    def fractions(self) -> Array:
        """How much of each class is in each state (S, K)."""
        return _fractions(len(self.means), tuple(map(tuple, self.pairs.tolist())))

    @property
    def sides(self) -> Array:
        """Which class (K, S) fills most of each state."""
        return self.fractions.T > 0.5

    @property
    def ends(self) -> tuple[float, float]:
        """Past these intensities of the leading contrast, a wide class might win by its tail."""
        means, reach = self.means[:, 0], 2 * np.sqrt(self.covariances[:, 0, 0])
        return float((means - reach)[means.argmin()]), float((means + reach)[means.argmax()])

    @cached_property
    def groups(self) -> Array:
        """The weight that each state shares in."""
        k = len(self.means)
        return np.append(np.arange(k), k + np.repeat(np.arange(len(self.pairs)), STEPS))

    @cached_property
    def states(self) -> tuple[Array, Array, Array]:
        """The mean (S, C), covariance (S, C, C) and weight (S,) of each state."""
        k, groups = len(self.means), self.groups
        covariances = np.einsum("sk,kab->sab", self.fractions, self.covariances)
        ends = self.means[self.pairs]
        strides = (ends[:, 1:] - ends[:, :1]).repeat(STEPS, axis=0) / STEPS
        covariances[k:] += strides.transpose(0, 2, 1) * strides / 6  # so the steps run together
        weights = self.weights[groups] / np.where(groups < k, 1, STEPS)
        return self.fractions @ self.means, covariances, weights

    @cached_property
    def coefficients(self) -> Array:
        """The log of each state's weighted density, as multiples (S, F) of `features`."""
        means, covariances, weights = self.states
        precisions, (a, b) = np.linalg.inv(covariances), _products(means.shape[1])
        linear = np.einsum("sab,sb->sa", precisions, means)
        spread = np.linalg.slogdet(2 * np.pi * covariances)[1] + (linear * means).sum(axis=1)
        quadratic = -precisions[:, a, b] * np.where(a == b, 0.5, 1)
        return np.column_stack([np.log(weights) - spread / 2, linear, quadratic])

    def e_step(self, terms: Array) -> tuple[Array, Array]:
        """The probability (S, n) of each state, and the density (n,), from `features`."""
        joint = np.exp(np.maximum(self.coefficients @ terms, -60).astype(np.float32))
        density = joint.sum(axis=0) + np.float32(_OUTLIERS ** self.means.shape[1])
        return joint / density, density

    def m_step(self, moments: Array, anchors: Anchors | None) -> PartialVolumeMixture:
        """New parameters from each state's sums (S, F) of `features`."""
        (k, c), fractions, sizes = self.means.shape, self.fractions, moments[:, 0]
        sums, total = moments[:, 1 : 1 + c], sizes.sum()
        # The means are a regression of the points on the fractions, weighted by precision.
        trust = np.linalg.det(self.states[1]) ** (-1 / c)
        normal = fractions.T * (trust * sizes) @ fractions
        hold, held = 1e-9 * np.diag(normal).max() * np.ones(k), self.means
        if anchors is not None:
            hold = hold + anchors.given * np.diag(normal)
            held = np.where(anchors.given[:, np.newaxis], anchors.means, held)
        means = np.linalg.solve(
            normal + np.diag(hold), fractions.T * trust @ sums + (held.T * hold).T
        )

        a, b = _products(c)
        scatter = np.empty((k, c, c))
        scatter[:, a, b] = scatter[:, b, a] = (
            moments[:k, 1 + c :]
            - sums[:k, a] * means[:, b]
            - sums[:k, b] * means[:, a]
            + sizes[:k, np.newaxis] * means[:, a] * means[:, b]
        )
        prior = _SHARED * total * scatter.sum(axis=0) / (sizes[:k].sum() + 1e-9)
        covariances = (scatter + prior) / (sizes[:k] + _SHARED * total)[:, np.newaxis, np.newaxis]
        apart = np.sqrt(np.sort(((means[:, np.newaxis] - means) ** 2).sum(axis=2))[:, 1])
        covariances += np.multiply.outer(np.maximum(_FLOOR * apart, 0.01) ** 2, np.eye(c))
        weights = np.bincount(self.groups, sizes) / total + 1e-6
        if anchors is not None and anchors.shares is not None:
            wanted = anchors.shares[1:] / anchors.shares[1:].sum() * (sizes @ fractions)[1:].sum()
            weights[1:k] *= (wanted / (sizes @ fractions)[1:]) ** 2
        return replace(self, means=means, covariances=covariances, weights=weights / weights.sum())

    def in_order(self, order: Array) -> PartialVolumeMixture:
        """The same mixture, with its classes renumbered."""
        weights = np.append(self.weights[order], self.weights[len(order) :])
        return PartialVolumeMixture(
            self.means[order], self.covariances[order], np.argsort(order)[self.pairs], weights
        )


_products = cache(np.triu_indices)  # the pairs of contrasts that `features` multiplies


@cache
def _fractions(k: int, pairs: tuple[tuple[int, int], ...]) -> Array:
    pure, way = np.eye(k), (np.arange(STEPS)[:, np.newaxis] + 0.5) / STEPS
    return np.vstack([pure, *((1 - way) * pure[a] + way * pure[b] for a, b in pairs)])


def features(points: Array) -> Array:
    """1, each contrast, and each product of two (F, n)."""
    a, b = _products(len(points))
    return np.vstack([np.ones(points.shape[1]), points, points[a] * points[b]])


def pooled(points: Array) -> tuple[Array, Array, Array]:
    """A histogram: the mean and count of the points in each occupied cell, and each one's cell."""
    bins = max(2 ** (16 // (len(points) + 1)), 6)
    low, high = points.min(axis=1), points.max(axis=1)
    cells = np.zeros(points.shape[1], np.int64)
    for values, start, span in zip(points, low, high - low + 1e-6, strict=True):
        cells = (cells * bins + ((values - start) * (bins / span)).astype(np.int64)) % 262_139
    counts = np.bincount(cells)
    used = np.flatnonzero(counts)
    sums = np.array([np.bincount(cells, values)[used] for values in points])
    return sums / counts[used], counts[used], (np.cumsum(counts > 0) - 1)[cells]


def iterate_em(
    tissues: PartialVolumeMixture,
    points: Array,
    counts: Array,
    iterations: int,
    anchors: Anchors | None,
) -> tuple[PartialVolumeMixture, list[float]]:
    """Some iterations of EM, and the mean log-likelihood before each."""
    terms = features(points)
    weighted, likelihoods = (terms * counts).T, []
    for _ in range(iterations):
        resp, density = tissues.e_step(terms)
        tissues = tissues.m_step(resp @ weighted, anchors)
        likelihoods.append(float(np.log(density) @ counts / counts.sum()))
    return tissues, likelihoods


def _neighbours(means: Array) -> Array:
    """The shortest links that join all classes. With one contrast they form a chain."""
    return np.argwhere(minimum_spanning_tree(squareform(pdist(means) + 1e-9)).toarray())
