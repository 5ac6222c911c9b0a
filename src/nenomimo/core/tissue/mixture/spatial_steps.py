"""The steps of SVFMM, SCMM and WSCFMM, each for LANES voxels from position `at` of a flat grid.

`k` is the number of classes.
"""

import math
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array, inline, voxel_kernel
from nenomimo.core.kernels.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    full,
    largest,
    load,
    prefetch,
    sqrt,
    store,
    where,
)
from nenomimo.core.kernels.neighbours import Neighbourhood

MIXING_FLOOR = 1e-6
_BACKTRACKS = 6


class Field(NamedTuple):
    """The image and the state of the fit, on flat grids."""

    levels: Array  # 0 outside the mask
    table: Array  # f (levels, K), with 0 at level 0
    mixing: Array  # pi (K, voxels), with 0 outside the mask


class Buffers(NamedTuple):
    """Working memory."""

    posterior: Array  # z (K, LANES)
    pull: Array  # S (K, LANES): the neighbours' mixing vectors, weighted by g'
    proposal: Array  # the next pi (K, width), for a whole row
    evidence: Array  # (LANES,): the sum of pi f, and 1 outside the mask

    @classmethod
    def empty(cls, k: int, width: int) -> Buffers:
        """Buffers for K classes."""
        shapes = (k, LANES), (k, LANES), (k, width), (LANES,)
        return cls(*(aligned_zeros(shape) for shape in shapes))


@inline
def e_step(k: int, field: Field, at: int, z: Array) -> Lanes:
    """z is proportional to pi f. Returns the sum of pi f."""
    for x in range(LANES):
        level = field.levels[np.uint64(at + x)]
        for j in range(k):
            z[j, x] = field.table[level, j]
    evidence = load(field.levels, at) < 1
    for j in range(k):
        joint = load(z, (j, 0)) * load(field.mixing, (j, at))
        store(z, (j, 0), joint)
        evidence += joint
    scale = 1 / evidence
    for j in range(k):
        store(z, (j, 0), load(z, (j, 0)) * scale)
    return evidence


@inline
def gather(k: int, field: Field, around: Neighbourhood, at: int, pull: Array) -> Lanes:
    """Fill in S and return G, with g'(u) = 1 / (1 + u)^2 and u the squared distance of two pi."""
    mixing, coupling = field.mixing, full(0)
    for j in range(k):
        store(pull, (j, 0), full(0))
    for m in range(around.offsets.size):
        other = at + around.offsets[m]
        distance = full(1)
        prefetch(field.levels, other + around.ahead)
        for j in range(k):
            prefetch(mixing, j * mixing.shape[1] + other + around.ahead)
            difference = load(mixing, (j, at)) - load(mixing, (j, other))
            distance += difference * difference
        slope = where(load(field.levels, other), around.weights[m] / (distance * distance), 0)
        coupling += slope
        for j in range(k):
            store(pull, (j, 0), load(pull, (j, 0)) + slope * load(mixing, (j, other)))
    return coupling


@inline
def project(k: int, vectors: Array, x: int) -> None:
    """Move to the nearest point of the simplex (Michelot's method), floored just above 0."""
    shift = full(-1e30)
    for _ in range(k):
        excess, active = full(-1), full(0)
        for j in range(k):
            value = load(vectors, (j, x))
            excess += where(value > shift, value, 0)
            active += value > shift
        before, shift = shift, max(excess / max(active, 1), shift)
        if largest(shift > before) == 0:
            break
    for j in range(k):
        store(vectors, (j, x), max(load(vectors, (j, x)) - shift, MIXING_FLOOR))


@inline
def root_step(k: int, coupling: Lanes, beta: float, row: Buffers, x: int) -> None:
    """SCMM: the positive root of 4 beta (G pi^2 - S pi) = z, projected onto the simplex."""
    scale, half = coupling * (1 / beta), 0.5 / coupling
    for j in range(k):
        z, pull = load(row.posterior, (j, 0)), load(row.pull, (j, 0))
        root = half * (pull + sqrt(pull * pull + z * scale))
        store(row.proposal, (j, x), where(coupling, root, z))
    project(k, row.proposal, x)


@inline
def gradient_step(
    k: int, mixing: Array, at: int, coupling: Lanes, beta: float, row: Buffers, x: int
) -> None:
    """SVFMM: a projected gradient step, shortened until it cannot lower the voxel's objective.

    That objective is sum z log pi - 2 beta sum g. The test uses a bound on each term that needs
    no logarithm: log r >= 1 - 1 / r, and the tangent of the concave g.
    """
    length = 1 / (4 * beta * coupling + 1)
    for attempt in range(_BACKTRACKS + 1):
        for j in range(k):
            z, own = load(row.posterior, (j, 0)), max(load(mixing, (j, at)), MIXING_FLOOR)
            slope = z / own - 4 * beta * (coupling * own - load(row.pull, (j, 0)))
            store(row.proposal, (j, x), where(coupling, own + length * slope, z))
        project(k, row.proposal, x)
        gain = full(0)
        for j in range(k):
            new, own = load(row.proposal, (j, x)), max(load(mixing, (j, at)), MIXING_FLOOR)
            penalty = 4 * beta * (coupling * (new + own) * 0.5 - load(row.pull, (j, 0)))
            gain += (new - own) * (load(row.posterior, (j, 0)) / new - penalty)
        failed = (gain < -1e-5) * coupling
        if largest(failed) == 0:
            break
        length = where(failed, length * (0.25 if attempt < _BACKTRACKS - 1 else 0.0), length)


@voxel_kernel
def update_rows(
    rows: Array,
    field: Field,
    around: Neighbourhood,
    beta: float,
    by_gradient: bool,
    row: Buffers,
    weights: Array,
    unrolled: tuple[int, ...],
) -> float:
    """One EM iteration over some rows, in place. Returns their log-likelihood before it.

    Adds z to `weights`, the classes' histograms (levels, K). The length of a tuple is known to
    the compiler, so K items in `unrolled` give code for that K alone, and one item code for any.
    """
    levels, _, mixing = field
    k = len(unrolled) if len(unrolled) > 1 else mixing.shape[0]
    total, product = 0.0, 1.0
    for r in range(rows.shape[0]):
        start, stop = rows[r, 0], rows[r, 1]
        for at in range(start, stop, LANES):
            store(row.evidence, 0, e_step(k, field, at, row.posterior))
            block = 1.0
            for x in range(LANES):
                level = levels[np.uint64(at + x)]
                for j in range(k):
                    weights[level, j] += row.posterior[j, x]
                block *= row.evidence[x]
            product *= block
            if product < 1e-100:  # one logarithm serves many voxels
                total, product = total + math.log(product), 1.0
            coupling = gather(k, field, around, at, row.pull)
            if by_gradient:
                gradient_step(k, mixing, at, coupling, beta, row, at - start)
            else:
                root_step(k, coupling, beta, row, at - start)
        for at in range(start, stop, LANES):
            for j in range(k):
                new = load(row.proposal, (j, at - start))
                store(mixing, (j, at), where(load(levels, at), new, 0))
    return total + math.log(product)


@voxel_kernel
def label_rows(rows: Array, field: Field, z: Array, labels: Array) -> None:
    """An E step that replaces pi by z, and labels each voxel by its largest."""
    k = z.shape[0]
    for r in range(rows.shape[0]):
        for at in range(rows[r, 0], rows[r, 1], LANES):
            e_step(k, field, at, z)
            best, label = full(0), full(0)
            for j in range(k):
                share = load(z, (j, 0))
                store(field.mixing, (j, at), share)
                label, best = where(share > best, j + 1, label), max(share, best)
            store(labels, at, label)


@voxel_kernel
def fill_rows(rows: Array, field: Field) -> None:
    """Set pi to the table's row for each voxel's level."""
    for r in range(rows.shape[0]):
        for j in range(field.mixing.shape[0]):
            for at in range(np.uint64(rows[r, 0]), np.uint64(rows[r, 1])):
                field.mixing[j, at] = field.table[field.levels[at], j]
