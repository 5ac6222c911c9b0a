"""Mixtures of the intensities alone, for one K or a range."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nenomimo.core.kernels.jit import Array
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.histogram import Histogram
from nenomimo.core.tissue.mixture.diagnostics import R_HAT_LIMIT, r_hat
from nenomimo.core.tissue.mixture.em import MapFit, moment_state
from nenomimo.core.tissue.mixture.posterior import MODE, WEIGHT, ParameterSpace
from nenomimo.core.tissue.mixture.sampler import Proposal, chain
from nenomimo.core.tissue.partitions import confined, k_means, members, overall_silhouette
from nenomimo.core.work import Steps, run_concurrently

# Each start is k-means on the counts raised to a power. Low powers give the tails their own
# classes, which a tumour needs; high ones divide the main peaks.
_START_POWERS = (1.0, 0.25, 2.0)
_TRIAL_ITERATIONS = 15


@dataclass(frozen=True, eq=False)
class Mixture:
    """Fitted classes, in order of mode and in standardised units."""

    histogram: Histogram
    space: ParameterSpace
    parameters: Array  # (K, 4): mode, width, shape, weight
    confine: bool
    converged: bool = True
    likelihoods: list[float] = field(default_factory=list)  # mean of a voxel, by EM iteration
    draws: Array | None = None  # (chains, sweeps, K, 4), burn-in included
    map_fit: MapFit | None = None  # where further chains start

    @cached_property
    def resp(self) -> Array:
        """The probability (K, levels) of each class at each level."""
        y = self.histogram.positions
        logs = self.space.log_densities(y, self.parameters)
        logs += np.log(self.parameters[:, WEIGHT, np.newaxis])
        if self.confine:
            logs = confined(logs, y, self.parameters[:, MODE], np.inf)
        resp = np.exp(logs - logs.max(axis=0))
        return resp / resp.sum(axis=0)

    @cached_property
    def classes(self) -> Array:
        """The class of each level, from 0."""
        return self.resp.argmax(axis=0)

    @property
    def label_table(self) -> Array:
        """The label of each level, and 0 for no voxel."""
        return np.append(0, self.classes + 1).astype(np.uint8)

    @property
    def probability_tables(self) -> Array:
        """The probability of each class at each level, and 0 for no voxel."""
        return np.pad(self.resp, ((0, 0), (1, 0))).astype(np.float32)

    @cached_property
    def score(self) -> float:
        """The overall silhouette; NaN if a class is empty."""
        histogram, k = self.histogram, len(self.parameters)
        return overall_silhouette(histogram.positions, histogram.counts, self.classes, k)


def k_means_state(histogram: Histogram, space: ParameterSpace, k: int, power: float = 1.0) -> Array:
    """Symmetric classes from k-means on the histogram."""
    y, counts = histogram.coarse
    # The floor keeps rare levels above the rounding error of the running sums.
    emphasis = np.maximum((counts / counts.max()) ** power, 1e-9)
    return moment_state(space, y, members(k_means(y, emphasis, k), counts, k))


def best_k(scores: dict[int, float]) -> int:
    """The K with the highest score. One with an empty class wins only if all have one."""
    return max(scores, key=lambda k: (np.nan_to_num(scores[k], nan=-2), -k))


def fit_range(histogram: Histogram, ks: range, settings: Settings) -> Steps[dict[int, Mixture]]:
    """Fit every K with one chain, and then the best with all its chains."""
    longest_first = ks[::-1]
    fitted = yield from run_concurrently(
        "Fitting", [_fit(histogram, k, settings) for k in longest_first]
    )
    fits = dict(sorted(zip(longest_first, fitted, strict=True)))
    while settings.definition.fit == "gibbs":
        k = best_k({k: fit.score for k, fit in fits.items()})
        before = fits[k]
        fits[k] = yield from with_all_chains(before, settings)
        if fits[k] is before:
            break
    return fits


def with_all_chains(fit: Mixture, settings: Settings) -> Steps[Mixture]:
    """A sampled fit with as many chains as the settings ask for. Any other fit as it is."""
    if fit.draws is None or len(fit.draws) == settings.chains:
        return fit
    jobs = [_chain(fit, index, settings) for index in range(1, settings.chains)]
    more = yield from run_concurrently("Checking convergence", jobs)
    return _with_draws(fit, np.array([*fit.draws, *more]))


def _fit(histogram: Histogram, k: int, settings: Settings) -> Generator[float, None, Mixture]:
    space = ParameterSpace.of(settings, histogram.width_floor)

    def mixture(run: MapFit) -> Mixture:
        map_fit = MapFit(space, run.y, run.counts, run.state[run.state[:, MODE].argsort()])
        parameters = space.parameters(map_fit.state)
        fit = Mixture(histogram, space, parameters, settings.confine, run.converged)
        return replace(fit, likelihoods=run.objectives, map_fit=map_fit)

    starts = [k_means_state(histogram, space, k, power) for power in _START_POWERS]
    runs = [MapFit(space, *histogram.coarse, start) for start in starts]
    for trial in runs:
        yield from trial.run(min(_TRIAL_ITERATIONS, settings.max_iterations))
    best = max(runs, key=lambda run: (np.isfinite(mixture(run).score), run.log_prob))
    yield from best.run(settings.max_iterations)
    fit = mixture(best)
    if settings.definition.fit == "em":
        return fit
    draws = yield from _chain(fit, 0, settings)
    return _with_draws(fit, draws[np.newaxis])


def _chain(fit: Mixture, index: int, settings: Settings) -> Generator[float, None, Array]:
    assert fit.map_fit is not None
    rng = np.random.default_rng([settings.seed, len(fit.parameters), index])
    states = yield from chain(fit.map_fit, Proposal.at(fit.map_fit), settings.sweeps, rng)
    return fit.space.parameters(states)


def after_burn_in(draws: Array) -> Array:
    """The second half of each chain."""
    return draws[:, draws.shape[1] // 2 :]


def _with_draws(fit: Mixture, draws: Array) -> Mixture:
    kept = after_burn_in(draws)
    converged = bool(r_hat(kept).max() < R_HAT_LIMIT)
    means = kept.mean(axis=(0, 1))
    return replace(fit, parameters=means, converged=converged, likelihoods=[], draws=draws)
