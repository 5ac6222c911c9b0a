"""Fit a mixture to a histogram by EM, for any family."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.tissue.mixture.families import GAUSSIAN
from nenomimo.core.tissue.mixture.posterior import (
    WEIGHT,
    WIDTH,
    ParameterSpace,
    class_terms,
    log_posterior,
)

_EM_STALLED = 1e-3  # EM hands over to Newton steps when it gains less than this a voxel
_NEWTON_TOLERANCE = 0.01  # in log posterior: far below the spread of the posterior itself
_STEP = 1e-4  # of the finite differences
_REACH = 2.0  # no coordinate moves further in one step, so that none runs off to a flat bound
_BLOCKS = "jk,jab->jakb"  # one block for each class, along a diagonal

# Where a class's density is evaluated around its state: the centre, then forwards along each
# coordinate and each pair of them, then backwards.
_FORWARDS = np.vstack([np.eye(3), 1 - np.eye(3)[::-1]])
_STENCIL = np.vstack([np.zeros(3), _FORWARDS, -_FORWARDS])


class Derivatives(NamedTuple):
    """Derivatives of the expected complete-data log posterior, class by class."""

    scores: Array  # (K, 4, levels): of the log of the weighted density
    gradient: Array  # (K, 4)
    curvature: Array  # (K, 4, 4): minus the Hessian
    spread: Array  # (K, 4, 4): the sum of outer products of the scores


def derivatives(space: ParameterSpace, y: Array, weights: Array, state: Array) -> Derivatives:
    """Differentiate by finite differences, so that a family needs its density and no more."""
    k = len(state)
    out = Derivatives(np.ones((k, 4, y.size)), np.zeros((k, 4)), *np.zeros((2, k, 4, 4)))
    steps = np.full((k, 3), _STEP)
    steps[:, 0] *= space.floor + np.exp(state[:, WIDTH])
    probes = np.repeat(state[:, np.newaxis], len(_STENCIL), axis=1)
    probes[..., :3] += _STENCIL * steps[:, np.newaxis]
    _differentiate(space, y, weights, probes, steps, out, np.empty((len(_STENCIL), y.size)))
    expected = weights.sum() * np.exp(state[:, WEIGHT])
    out.gradient[:, WEIGHT] = weights.sum(axis=1) + 1 - expected
    out.curvature[:, WEIGHT, WEIGHT] = expected
    np.matmul(out.scores * weights[:, np.newaxis], out.scores.transpose(0, 2, 1), out=out.spread)
    return out


@kernel
def _differentiate(
    space: ParameterSpace,
    y: Array,
    weights: Array,
    probes: Array,
    steps: Array,
    out: Derivatives,
    logs: Array,
) -> None:
    q = np.empty(logs.shape[0])
    for j in range(probes.shape[0]):
        for p in range(q.size):
            total = class_terms(space, y, probes[j, p], logs[p])
            for i in range(y.size):
                total += weights[j, i] * (logs[p, i] - logs[0, i])
            q[p] = total
        for a in range(3):
            h = steps[j, a]
            for i in range(y.size):
                out.scores[j, a, i] = (logs[1 + a, i] - logs[7 + a, i]) / (2 * h)
            out.gradient[j, a] = (q[1 + a] - q[7 + a]) / (2 * h)
            bend = 2 * q[0] - q[1 + a] - q[7 + a]
            out.curvature[j, a, a] = bend / h**2
            for b in range(a):
                mixed = q[1 + b] + q[7 + b] - q[3 + a + b] - q[9 + a + b] - bend
                out.curvature[j, a, b] = out.curvature[j, b, a] = mixed / (2 * h * steps[j, b])


def information(at: Derivatives, counts: Array, resp: Array) -> Array:
    """Minus the Hessian (4K, 4K) of the label-free log posterior, by Louis's identity."""
    scores = (at.scores * resp[:, np.newaxis]).reshape(-1, counts.size)
    return (
        np.einsum(_BLOCKS, np.eye(len(resp)), at.curvature - at.spread).reshape(len(scores), -1)
        + (scores * counts) @ scores.T
    )


def moment_state(space: ParameterSpace, y: Array, weights: Array) -> Array:
    """Symmetric classes with the mean, deviation and size of weights (K, levels)."""
    sizes = weights.sum(axis=1) + 1e-9
    means = weights @ y / sizes
    deviations = np.sqrt((weights * (y - means[:, np.newaxis]) ** 2).sum(axis=1) / sizes)
    return space.state(means, deviations, sizes / sizes.sum())


def m_step(space: ParameterSpace, y: Array, weights: Array, state: Array) -> Array:
    """Better class parameters for weights (K, levels): exact for Gaussians, else a scoring step."""
    if space.family == GAUSSIAN:
        return np.where(weights.any(axis=1, keepdims=True), moment_state(space, y, weights), state)
    at = derivatives(space, y, weights, state)
    steps = np.linalg.solve(at.spread[:, :3, :3] + np.eye(3), at.gradient[:, :3, np.newaxis])
    logs = np.empty(y.size)
    new = state.copy()
    new[:, WEIGHT] = np.log((weights.sum(axis=1) + 1) / weights.sum())
    for row, step, weight in zip(new, steps[..., 0], weights, strict=True):
        before = class_terms(space, y, row, logs) + weight @ logs
        trial = row.copy()
        for length in 0.5 ** np.arange(10) / max(1, np.abs(step).max() / _REACH):
            trial[:3] = row[:3] + length * step
            if class_terms(space, y, trial, logs) + weight @ logs > before:
                row[:] = trial
                break
    return new


@dataclass
class MapFit:
    """EM from one start. Once EM stalls, damped Newton steps take it to the same mode."""

    space: ParameterSpace
    y: Array
    counts: Array
    state: Array
    converged: bool = False
    objectives: list[float] = field(default_factory=list)  # log posterior a voxel, by iteration
    _damping: float | None = None  # None until the Newton steps begin

    def __post_init__(self) -> None:
        self.resp = np.empty((len(self.state), self.y.size))
        self.log_prob = log_posterior(self.space, self.y, self.counts, self.state, self.resp)

    def run(self, limit: int) -> Generator[float]:
        """Iterate until converged, or until `limit` iterations have been made in all."""
        voxels = self.counts.sum()
        while not self.converged and len(self.objectives) < limit:
            before = self.log_prob
            if self._damping is None:
                self._move(m_step(self.space, self.y, self.resp * self.counts, self.state))
                if self.log_prob - before < _EM_STALLED * voxels:
                    self._damping = 0.3
            else:
                self._newton(self._damping)
            self.objectives.append(self.log_prob / voxels)
            yield 0.0

    def derivatives(self) -> tuple[Derivatives, Array]:
        """The complete-data derivatives and the observed information at the present state."""
        at = derivatives(self.space, self.y, self.resp * self.counts, self.state)
        return at, information(at, self.counts, self.resp)

    def _move(self, state: Array) -> bool:
        resp = np.empty_like(self.resp)
        log_prob = log_posterior(self.space, self.y, self.counts, state, resp)
        if better := log_prob > self.log_prob:
            self.state, self.resp, self.log_prob = state, resp, log_prob
        return better

    def _newton(self, damping: float) -> None:
        """Heavy damping gives a step like EM's, and none gives Newton's."""
        at, observed = self.derivatives()
        metric = np.einsum(_BLOCKS, np.eye(len(self.state)), at.spread + np.eye(4)).reshape(
            observed.shape
        )
        gradient, before = at.gradient.ravel(), self.log_prob
        while damping < 1e4:
            _, step, indefinite = dposv(observed + damping * metric, gradient)
            if not indefinite:
                step /= max(1, np.abs(step).max() / _REACH)
                if self._move(self.state + step.reshape(-1, 4)):
                    self._damping = damping / 5
                    self.converged = self.log_prob - before < _NEWTON_TOLERANCE and damping < 1e-4
                    return
            damping = max(4 * damping, 1e-9)
        self.converged = True  # no step, however short, leads higher
