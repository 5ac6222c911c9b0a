"""Nenomimo's Gibbs sampler, on the histogram.

A sweep draws the labels, then each class's mode, width and shape by Metropolis steps, then the
weights. With a million voxels those steps crawl along the ridges where classes overlap, so a
sweep ends with a move of all parameters on the posterior with the labels summed out.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.tissue.mixture.em import MapFit
from nenomimo.core.tissue.mixture.posterior import (
    MODE,
    WEIGHT,
    ParameterSpace,
    class_terms,
    log_posterior,
)
from nenomimo.core.work import chunk_slices

_BLOCK = 25  # sweeps between looks at the clock and the acceptance rate
_OVERDISPERSION = 2.0  # chains start this many posterior deviations apart
_TAILS = 8.0  # degrees of freedom of the Student t that the joint move leaves unchanged


class Proposal(NamedTuple):
    """The Gaussian approximation at the posterior mode, which scales every move."""

    centre: Array  # (4K,)
    colour: Array  # (4K, 4K): from unit normals to offsets
    whiten: Array  # its inverse
    steps: Array  # (K, 3): for one parameter, given the labels

    @classmethod
    def at(cls, map_fit: MapFit) -> Proposal:
        """The proposal around the posterior mode."""
        derivatives, observed = map_fit.derivatives()
        values, vectors = np.linalg.eigh(observed)
        roots = np.sqrt(np.maximum(np.abs(values), 0.25))
        # Symmetric roots do not depend on the signs that LAPACK gives the vectors.
        colour, whiten = (vectors / roots) @ vectors.T, (vectors * roots) @ vectors.T
        curvature = np.abs(np.diagonal(derivatives.curvature, axis1=1, axis2=2)[:, :3])
        return cls(map_fit.state.ravel(), colour, whiten, 2.4 / np.sqrt(curvature + 0.25))


def chain(
    map_fit: MapFit, proposal: Proposal, sweeps: int, rng: np.random.Generator
) -> Generator[float, None, Array]:
    """Draw states (sweeps, K, 4), starting near a mode whose classes are in order of mode."""
    offset = proposal.colour @ rng.standard_normal(proposal.centre.size)
    state = _dispersed(map_fit, _OVERDISPERSION * offset.reshape(-1, 4))
    trace = np.empty((sweeps, *state.shape))
    stride = 1.0
    for block in chunk_slices(sweeps, _BLOCK):
        moves = _sweeps(
            map_fit.space, map_fit.y, map_fit.counts, state, proposal, stride, rng, trace[block]
        )
        if block.stop <= sweeps // 2:  # tuning ends with the burn-in
            stride = min(1.0, stride * math.exp(3 * (moves / _BLOCK - 0.3)))
        yield block.stop / sweeps
    return trace


def _dispersed(map_fit: MapFit, offset: Array) -> Array:
    """The mode plus an offset, shortened if it leaves the order or the posterior's bulk."""
    resp = np.empty_like(map_fit.resp)
    lowest = map_fit.log_prob - _OVERDISPERSION**2 * offset.size
    for length in 0.5 ** np.arange(12):
        state = map_fit.state + length * offset
        log_prob = log_posterior(map_fit.space, map_fit.y, map_fit.counts, state, resp)
        if _in_order(state) and log_prob > lowest:
            return state
    return map_fit.state.copy()


@kernel
def _sweeps(
    space: ParameterSpace,
    y: Array,
    counts: Array,
    state: Array,
    proposal: Proposal,
    stride: float,
    rng: np.random.Generator,
    trace: Array,
) -> int:
    """Advance `state` once for each row of `trace`. Returns how many joint moves were accepted."""
    k = state.shape[0]
    resp, spare, labels = np.empty((k, y.size)), np.empty((k, y.size)), np.empty((k, y.size))
    trial = np.empty((k, 4))
    voxels, accepted = 0.0, 0
    for count in counts:
        voxels += count
    log_posterior(space, y, counts, state, resp)
    for sweep in range(trace.shape[0]):
        draw_labels(counts, resp, rng, labels)
        for j in range(k):
            size = _draw_class(space, y, labels[j], state, j, proposal.steps[j], rng)
            state[j, WEIGHT] = math.log(rng.standard_gamma(1 + size) / voxels)
        log_prob = log_posterior(space, y, counts, state, resp)
        gain = _propose_jointly(state, proposal, stride, rng, trial)
        if moved := gain > -np.inf and _in_order(trial):
            gain += log_posterior(space, y, counts, trial, spare) - log_prob
            moved = math.log(rng.random()) < gain
        if moved:
            resp, spare = spare, resp
            accepted += 1
        for j in range(k):
            for a in range(4):
                trace[sweep, j, a] = state[j, a] = trial[j, a] if moved else state[j, a]
    return accepted


@kernel
def draw_labels(counts: Array, resp: Array, rng: np.random.Generator, out: Array) -> None:
    """One multinomial for each level, which is the same as one label for each voxel."""
    for i in range(counts.size):
        left, mass = int(counts[i]), 1.0
        for j in range(resp.shape[0]):
            if j == resp.shape[0] - 1 or resp[j, i] >= mass:
                taken = left
            else:
                taken = rng.binomial(left, resp[j, i] / mass)
            out[j, i] = taken
            left -= taken
            mass -= resp[j, i]


@kernel
def _draw_class(
    space: ParameterSpace,
    y: Array,
    members: Array,
    state: Array,
    j: int,
    steps: Array,
    rng: np.random.Generator,
) -> float:
    """Update class j's mode, width and shape in turn, given its members. Returns their number."""
    used, counts, logs = np.empty(y.size), np.empty(y.size), np.empty(y.size)
    n, size = 0, 0.0
    for i in range(y.size):
        if members[i] > 0:
            used[n], counts[n] = y[i], members[i]
            size += members[i]
            n += 1
    log_prob = -np.inf
    for a in range(-1, 3):  # the first pass moves nothing, and finds the present density
        before = state[j, max(a, 0)]
        if a >= 0:
            state[j, a] += steps[a] * rng.standard_normal()
        trial = class_terms(space, used[:n], state[j], logs)
        for i in range(n):
            trial += counts[i] * logs[i]
        if a < 0 or (_in_order(state) and math.log(rng.random()) < trial - log_prob):
            log_prob = trial
        else:
            state[j, a] = before
    return size


@kernel
def _propose_jointly(
    state: Array, proposal: Proposal, stride: float, rng: np.random.Generator, out: Array
) -> float:
    """A Crank-Nicolson step that leaves a Student t at the mode unchanged.

    A stride of 1 is an independent draw. Returns the log of the Hastings ratio.
    """
    size = proposal.centre.size
    offset, white = np.empty(size), np.empty(size)
    before = after = _TAILS
    jacobian = 0.0
    for a in range(size):
        offset[a] = state[a // 4, a % 4] - proposal.centre[a]
        if a % 4 == WEIGHT:  # classes trade weight along straight lines, which logs would bend
            jacobian += offset[a]
            offset[a] = math.expm1(offset[a])
    for a in range(size):
        white[a] = 0.0
        for b in range(size):
            white[a] += proposal.whiten[a, b] * offset[b]
        before += white[a] ** 2
    scale = math.sqrt(before / (2 * rng.standard_gamma((_TAILS + size) / 2)))
    for a in range(size):
        white[a] = math.sqrt(1 - stride**2) * white[a] + stride * scale * rng.standard_normal()
        after += white[a] ** 2
    for a in range(size):
        move = 0.0
        for b in range(size):
            move += proposal.colour[a, b] * white[b]
        if a % 4 == WEIGHT:
            if move <= -1:
                return -np.inf
            move = math.log1p(move)
            jacobian -= move
        out[a // 4, a % 4] = proposal.centre[a] + move
    return (_TAILS + size) / 2 * math.log(after / before) + jacobian


@kernel
def _in_order(state: Array) -> bool:
    ordered = True
    for j in range(1, state.shape[0]):
        ordered &= state[j - 1, MODE] <= state[j, MODE]
    return ordered
