"""Whether Markov chains have mixed, after Gelman et al., Bayesian Data Analysis, 3rd edition."""

import numpy as np

from nenomimo.core.kernels.jit import Array

R_HAT_LIMIT = 1.1


def _halves(draws: Array) -> Array:
    """Split chains (chains, draws, ...) in two, so that a drift shows as a disagreement."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and the estimate of the posterior's from all of them."""
    length = chains.shape[1]
    # Without this, a parameter that is held fixed would give 0 / 0.
    within = chains.var(axis=1, ddof=1).mean(axis=0) + 1e-24
    return within, within * (length - 1) / length + chains.mean(axis=1).var(axis=0, ddof=1)


def r_hat(draws: Array) -> Array:
    """Split R-hat of draws (chains, draws, ...). It nears 1 as the chains agree."""
    within, overall = _variances(_halves(draws))
    return np.sqrt(overall / within)


def effective_size(draws: Array) -> Array:
    """How many independent draws the draws (chains, draws, ...) are worth."""
    chains = _halves(draws)
    count, length = chains.shape[:2]
    within, overall = _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, :length].mean(axis=0) / length
    correlation = 1 - (within - covariance) / overall
    # Geyer's rule: sums of neighbouring lags are positive and falling until noise takes over.
    pairs = correlation[0 : length - 1 : 2] + correlation[1:length:2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=0).sum(axis=0) - 1
    return count * length / np.maximum(time, 1)
