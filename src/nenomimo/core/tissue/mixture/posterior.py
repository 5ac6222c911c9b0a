"""The posterior density of a mixture, on coordinates that have no bounds.

A state has one row for each class: its mode, log(width - floor), its log shape before that is bent
to stay within bounds, and its log weight. The weights have independent exponential priors and
need not sum to 1; once normalised they are Dirichlet(1, ..., 1).
"""

import math
from typing import NamedTuple

import numpy as np

from nenomimo.core.kernels.jit import Array, kernel
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.mixture.families import (
    FAMILIES,
    log_density,
    shape_log_prior,
    softplus,
    steepness,
)

MODE, WIDTH, SHAPE, WEIGHT = range(4)

# Weak priors, for intensities with mean 0 and deviation 1.
MODE_DEVIATION = 10.0  # normal
WIDTH_SHAPE, WIDTH_SCALE = 1.0, 0.02  # inverse gamma

_BEND = 0.15  # the log shape is left straight until about this near to a bound
NEGLIGIBLE = -36.0  # the log of a ratio that double precision cannot add to 1


class ParameterSpace(NamedTuple):
    """A family, and the limits on its parameters."""

    family: int
    floor: float  # of the width on either side of the mode
    low: float  # of the shape
    high: float
    symmetric: float

    @classmethod
    def of(cls, settings: Settings, floor: float) -> ParameterSpace:
        """The space that some settings ask for."""
        family = FAMILIES[settings.definition.family]
        low, high = family.bounds or settings.skew_range
        return cls(family.code, floor, low, high, family.symmetric)

    def state(self, mode: Array, width: Array, weight: Array) -> Array:
        """The state (K, 4) of symmetric classes."""
        excess = np.maximum(width - self.floor, 1e-3 * self.floor)
        shape = np.full(len(mode), math.log(np.clip(self.symmetric, self.low, self.high)))
        return np.column_stack([mode, np.log(excess), shape, np.log(weight)])

    def parameters(self, states: Array) -> Array:
        """Mode, width, shape and weight (..., K, 4) of states (..., K, 4)."""
        out = np.array(states, np.float64, order="C")
        _decode_rows(self, out.reshape(-1, 4))
        weights = np.exp(out[..., WEIGHT])
        out[..., WEIGHT] = weights / weights.sum(axis=-1, keepdims=True)
        return out

    def log_densities(self, y: Array, parameters: Array) -> Array:
        """The log density (K, levels) of each class, without its weight."""
        out = np.empty((len(parameters), y.size))
        for (mode, width, shape, _), row in zip(parameters, out, strict=True):
            log_density(self.family, y, mode, width, shape, row)
        return out


@kernel
def _decode(space: ParameterSpace, row: Array) -> tuple[float, float]:
    """The width and shape in a row of a state."""
    above = softplus((row[SHAPE] - math.log(space.low)) / _BEND)
    beyond = softplus((row[SHAPE] - math.log(space.high)) / _BEND)
    shape = space.low * math.exp(_BEND * (above - beyond))
    return space.floor * steepness(space.family, shape) + math.exp(row[WIDTH]), shape


@kernel
def _decode_rows(space: ParameterSpace, rows: Array) -> None:
    for i in range(rows.shape[0]):
        rows[i, WIDTH], rows[i, SHAPE] = _decode(space, rows[i])


@kernel
def class_terms(space: ParameterSpace, y: Array, row: Array, out: Array) -> float:
    """Fill `out` with one class's log density at `y`, and return its log prior."""
    width, shape = _decode(space, row)
    log_density(space.family, y, row[MODE], width, shape, out)
    prior = -0.5 * (row[MODE] / MODE_DEVIATION) ** 2
    prior -= (WIDTH_SHAPE + 1) * math.log(width) + WIDTH_SCALE / width
    prior += shape_log_prior(space.family, shape, space.low, space.high)
    bend = softplus((math.log(space.low) - row[SHAPE]) / _BEND)
    bend += softplus((row[SHAPE] - math.log(space.high)) / _BEND)
    return prior + row[WIDTH] + math.log(shape) - bend  # with the Jacobian of the coordinates


@kernel
def log_posterior(
    space: ParameterSpace, y: Array, counts: Array, state: Array, resp: Array
) -> float:
    """The log posterior with the labels summed out. Fills `resp` (K, levels): the E step."""
    total = 0.0
    voxels = 0.0
    for count in counts:
        voxels += count
    for j in range(state.shape[0]):
        total += class_terms(space, y, state[j], resp[j])
        total += state[j, WEIGHT] - voxels * math.exp(state[j, WEIGHT])
    for i in range(y.size):
        top = -np.inf
        for j in range(state.shape[0]):
            resp[j, i] += state[j, WEIGHT]
            top = max(top, resp[j, i])
        mixed = 0.0
        for j in range(state.shape[0]):
            gap = resp[j, i] - top
            resp[j, i] = math.exp(gap) if gap > NEGLIGIBLE else 0.0
            mixed += resp[j, i]
        for j in range(state.shape[0]):
            resp[j, i] /= mixed
        total += counts[i] * (top + math.log(mixed))
    return total + voxels
