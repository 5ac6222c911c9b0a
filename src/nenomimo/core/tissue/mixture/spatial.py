"""SVFMM, SCMM and WSCFMM: EM in which every voxel has its own mixing vector."""

from dataclasses import dataclass, replace

import numpy as np

from nenomimo.core.kernels.jit import Array
from nenomimo.core.kernels.neighbours import Rows, look_up
from nenomimo.core.settings import Settings
from nenomimo.core.tissue.histogram import Histogram
from nenomimo.core.tissue.mixture.em import m_step
from nenomimo.core.tissue.mixture.fitting import Mixture, k_means_state
from nenomimo.core.tissue.mixture.posterior import MODE, ParameterSpace
from nenomimo.core.tissue.mixture.spatial_steps import (
    MIXING_FLOOR,
    Buffers,
    Field,
    fill_rows,
    label_rows,
    update_rows,
)
from nenomimo.core.tissue.partitions import confined
from nenomimo.core.work import Progress, Steps

_LEAST_RATIO = -25.0  # log density against the best class; products stay clear of denormals


@dataclass(frozen=True)
class SpatialFit:
    """Labels and class probabilities in the scan's window, with the classes behind them."""

    mixture: Mixture
    labels: Array
    posterior: list[Array]


def k_means_mixture(histogram: Histogram, k: int, settings: Settings) -> Mixture:
    """The mixture that a spatial fit starts from, and by which its K is scored."""
    space = ParameterSpace.of(settings, histogram.width_floor)
    parameters = space.parameters(k_means_state(histogram, space, k))
    return Mixture(histogram, space, parameters, settings.confine)


def effective_beta(settings: Settings) -> float:
    """WSCFMM's root, with c = 2 / (w beta), is SCMM's with w beta / 2 in place of beta."""
    return settings.beta * (settings.weight / 2 if settings.definition.prior == "wscfmm" else 1)


def likelihood_table(start: Mixture, state: Array) -> tuple[Array, float]:
    """Densities (1 + levels, K) relative to each level's best, and the mean log of those bests."""
    histogram, space = start.histogram, start.space
    logs = space.log_densities(histogram.positions, space.parameters(state))
    if start.confine:
        logs = confined(logs, histogram.positions, state[:, MODE], 0.0)
    best = logs.max(axis=0)
    table = _by_level(np.exp(np.maximum(logs - best, _LEAST_RATIO)))
    return table, float(np.average(best, weights=histogram.counts))


def _by_level(values: Array) -> Array:
    return np.ascontiguousarray(np.pad(values.T, ((1, 0), (0, 0))), np.float32)


def fit_spatial(
    start: Mixture, levels: Array, spacing: tuple[float, ...], settings: Settings
) -> Steps[SpatialFit]:
    """Fit from a mixture of the histogram. `levels` is 3D, with 0 outside the mask."""
    histogram, space, k = start.histogram, start.space, len(start.parameters)
    rows = Rows.of(levels > 0)
    levels = rows.flatten(levels)
    around = rows.neighbourhood(spacing, settings.order)
    beta, by_gradient = effective_beta(settings), settings.definition.prior == "svfmm"
    state = k_means_state(histogram, space, k)
    mixing = rows.zeros(np.float32, k)
    field = Field(levels, _by_level(np.maximum(start.resp, MIXING_FLOOR)), mixing)
    rows.sweep(lambda chunk: fill_rows(chunk, field))

    unrolled = (0,) * (k if k <= 9 else 1)  # each usual K is worth a compilation of its own

    def update(chunk: Array) -> tuple[float, Array]:
        weights, row = np.zeros(field.table.shape), Buffers.empty(k, rows.width)
        total = update_rows(chunk, field, around, beta, by_gradient, row, weights, unrolled)
        return total, weights[1:].T

    likelihoods: list[float] = []
    change = np.inf
    while change >= settings.tolerance and len(likelihoods) < settings.max_iterations:
        # The change falls about geometrically, so its logarithm is a fair measure of progress.
        yield Progress("Fitting", np.log(min(change, 0.5)) / np.log(settings.tolerance / 2))
        field.table[:], offset = likelihood_table(start, state)
        totals, parts = zip(*rows.sweep(update), strict=True)
        weights = np.ascontiguousarray(sum(parts))
        likelihoods.append(offset + sum(totals) / weights.sum())
        state = m_step(space, histogram.positions, weights, state)
        if len(likelihoods) > 1:
            change = abs(likelihoods[-1] - likelihoods[-2])

    field.table[:], _ = likelihood_table(start, state)
    labels = rows.zeros(np.uint8)
    rows.sweep(lambda chunk: label_rows(chunk, field, Buffers.empty(k, 0).posterior, labels))
    order = np.argsort(weights @ histogram.positions / (weights.sum(axis=1) + 1e-9))
    labels = look_up(np.array([0, *(np.argsort(order) + 1)], np.uint8), labels)
    fitted = replace(
        start,
        parameters=space.parameters(state[order]),
        converged=bool(change < settings.tolerance),
        likelihoods=likelihoods,
    )
    return SpatialFit(fitted, rows.view(labels), [rows.view(mixing[j]) for j in order])
