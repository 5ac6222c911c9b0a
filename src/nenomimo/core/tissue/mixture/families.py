"""The class densities and the priors on their shapes. A new family is added here alone.

Each has a mode (mu), a width (sigma) and a shape (gamma, or the generalised Gaussian's exponent).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from nenomimo.core.kernels.jit import Array, kernel

GAUSSIAN, GENERALISED, FSSN, MSNBURR = range(4)
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


class Family(NamedTuple):
    """A density's code in the kernels, and what its third parameter is."""

    code: int
    shape_name: str | None
    symmetric: float  # the shape that comes nearest to a Gaussian
    bounds: tuple[float, float] | None  # None: the `skew_range` setting


FAMILIES = {
    "gaussian": Family(GAUSSIAN, None, 1.0, (1.0, 1.0)),
    # Below an exponent of 1 the cusp gives the likelihood a peak at every level.
    "generalised": Family(GENERALISED, "exponent", 2.0, (1.0, 8.0)),
    "fssn": Family(FSSN, "skew", 1.0, None),
    "msnburr": Family(MSNBURR, "skew", 1.0, None),
}


@kernel
def log_density(family: int, y: Array, mode: float, width: float, shape: float, out: Array) -> None:
    """Fill `out` with the log density at `y`."""
    if family == MSNBURR:
        _msnburr(y, mode, width, shape, out)
    elif family == GENERALISED:
        _generalised(y, mode, width, shape, out)
    else:  # a Gaussian is an FSSN without skew
        _fssn(y, mode, width, shape, out)


@kernel
def shape_log_prior(family: int, shape: float, low: float, high: float) -> float:
    """The log prior of a shape between its bounds, up to a constant."""
    if family == MSNBURR:  # a symmetric Beta(2, 2) on the interval
        return math.log(max((shape - low) * (high - shape), 1e-300))
    peak = 2.0 if family == GENERALISED else 1.0
    return peak * math.log(shape) - shape  # a gamma density that peaks at the Gaussian


@kernel
def steepness(family: int, shape: float) -> float:
    """About how many times narrower than its width a class's steep side is."""
    if family == FSSN:
        return shape + 1 / shape - 1
    return 1 + 0.4 / shape if family == MSNBURR else 1.0


def _softplus_series() -> Array:
    """Taylor's coefficients of log(1 + exp(-x)), to the fifth, at every step of x."""
    x = np.arange(_FAR * _STEPS + 1) / _STEPS
    p, derivative = 1 / (1 + np.exp(x)), Polynomial([0, -1])  # in p, whose own is p (p - 1)
    columns = [np.log1p(np.exp(-x))]
    for order in range(1, 6):
        columns.append(derivative(p) / math.factorial(order))
        derivative = derivative.deriv() * Polynomial([0, -1, 1])
    return np.column_stack(columns)


_FAR, _STEPS = 37, 32
_SERIES = _softplus_series()


@kernel
def softplus(x: float) -> float:
    """log(1 + exp(x)), to 14 decimals. The sampler spends most of its time here."""
    if not abs(x) < _FAR:
        return 0.0 if x < 0 else x
    at = np.uint64(abs(x) * _STEPS + 0.5)
    d, c = abs(x) - at / _STEPS, _SERIES
    tail = c[at, 2] + d * (c[at, 3] + d * (c[at, 4] + d * c[at, 5]))
    return max(x, 0.0) + (c[at, 0] + d * (c[at, 1] + d * tail))


@kernel
def _fssn(y: Array, mode: float, width: float, skew: float, out: Array) -> None:
    """The Fernandez-Steel skew normal: two half Gaussians that meet at the mode."""
    constant = math.log(2 / (width * (skew + 1 / skew))) - _LOG_ROOT_2PI
    left, right = skew / width, 1 / (skew * width)
    for i in range(y.size):
        t = (y[i] - mode) * (right if y[i] >= mode else left)
        out[i] = constant - 0.5 * t * t


@kernel
def _msnburr(y: Array, mode: float, width: float, skew: float, out: Array) -> None:
    """Burr II, shifted so that its mode stays put and scaled (kappa) to a Gaussian's height."""
    log_rate = (skew + 1) * math.log1p(1 / skew) - _LOG_ROOT_2PI - math.log(width)
    rate, log_skew = math.exp(log_rate), math.log(skew)
    for i in range(y.size):
        t = rate * (mode - y[i])
        out[i] = log_rate + t - (skew + 1) * softplus(t - log_skew)


@kernel
def _generalised(y: Array, mode: float, width: float, exponent: float, out: Array) -> None:
    """The generalised Gaussian whose standard deviation is `width`."""
    log_scale = math.log(width) + 0.5 * (math.lgamma(1 / exponent) - math.lgamma(3 / exponent))
    constant = math.log(exponent / 2) - log_scale - math.lgamma(1 / exponent)
    rate = math.exp(-log_scale)
    for i in range(y.size):
        out[i] = constant - (abs(y[i] - mode) * rate) ** exponent
