"""Hard divisions of a histogram into classes, and how good they are."""

from itertools import pairwise

import numpy as np

from nenomimo.core.kernels.jit import Array, kernel


def k_means(y: Array, counts: Array, k: int) -> Array:
    """The class of each level under the best k-means division, which in 1D can be found exactly."""
    sums = np.zeros((3, y.size + 1))
    np.cumsum([counts, counts * y, counts * y * y], axis=1, out=sums[:, 1:])
    costs = np.full((k + 1, y.size + 1), np.inf)
    costs[0, 0] = 0
    starts = np.zeros(costs.shape, np.int64)
    _best_cuts(sums, costs, starts)
    classes, end = np.empty(y.size, np.int64), y.size
    for j in range(k, 0, -1):
        classes[starts[j, end] : end] = j - 1
        end = starts[j, end]
    return classes


@kernel
def _best_cuts(sums: Array, costs: Array, starts: Array) -> None:
    """costs[j, end]: the least sum of squares of the first `end` levels in j classes."""
    for j in range(1, costs.shape[0]):
        for end in range(j, costs.shape[1]):
            for start in range(j - 1, end):
                size, total = sums[0, end] - sums[0, start], sums[1, end] - sums[1, start]
                cost = costs[j - 1, start] + sums[2, end] - sums[2, start] - total**2 / size
                if cost < costs[j, end]:
                    costs[j, end], starts[j, end] = cost, start


def members(classes: Array, counts: Array, k: int) -> Array:
    """The voxels (K, levels) that each class has at each level."""
    return (classes == np.arange(k)[:, np.newaxis]) * counts.astype(np.float64)


def overall_silhouette(y: Array, counts: Array, classes: Array, k: int) -> float:
    """Nenomimo's OSC: the mean over classes of their mean silhouette, on squared distances.

    It is NaN when a class is empty.
    """
    weights = members(classes, counts, k)
    sizes = weights.sum(axis=1)
    if not sizes.all():
        return float("nan")
    squares = (y - (weights @ y / sizes)[:, np.newaxis]) ** 2
    distances = squares + ((weights * squares).sum(axis=1) / sizes)[:, np.newaxis]
    own, size = (classes, np.arange(y.size)), sizes[classes]
    inner = distances[own] * size / np.maximum(size - 1, 1)
    distances[own] = np.inf
    outer = distances.min(axis=0)
    silhouettes = np.where(size > 1, (outer - inner) / np.maximum(inner, outer), 0)
    return float(np.mean(weights @ silhouettes / sizes))


def confined(logs: Array, y: Array, modes: Array, margin: float) -> Array:
    """Log densities (K, levels) in which no class wins beyond the mode of a neighbour.

    There it is held at least `margin` below that neighbour.
    """
    logs = logs.copy()
    order = np.argsort(modes, kind="stable")
    for sign, sequence in ((1, order), (-1, order[::-1])):
        for near, far in pairwise(sequence):
            beyond = sign * y < sign * modes[near]
            logs[far, beyond] = np.minimum(logs[far, beyond], logs[near, beyond] - margin)
    return logs
