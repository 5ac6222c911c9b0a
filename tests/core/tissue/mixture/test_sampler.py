import numpy as np
import pytest
from scipy import special, stats

import nenomimo
from nenomimo.core.tissue.mixture.diagnostics import effective_size, r_hat
from nenomimo.core.tissue.mixture.em import MapFit
from nenomimo.core.tissue.mixture.families import FSSN, GAUSSIAN, MSNBURR
from nenomimo.core.tissue.mixture.posterior import ParameterSpace
from nenomimo.core.tissue.mixture.sampler import Proposal, chain, draw_labels
from nenomimo.core.work import run_to_end


def sample(space, y, counts, modes, seed, sweeps=6000):
    k = len(modes)
    run = MapFit(space, y, counts, space.state(np.array(modes), np.ones(k), np.ones(k) / k))
    run_to_end(run.run(200))
    rngs = np.random.default_rng(seed).spawn(4)
    states = [run_to_end(chain(run, Proposal.at(run), sweeps, rng)) for rng in rngs]
    return space.parameters(np.array(states))[:, sweeps // 2 :]


def assert_same_moments(draws, values, log_posterior):
    """The first two moments, each within 4.5 Monte Carlo standard errors of the quadrature's."""
    weights = special.softmax(log_posterior)
    for power in (1, 2):
        sampled = draws**power
        error = sampled.std() / np.sqrt(effective_size(sampled))
        assert abs(sampled.mean() - (weights * values**power).sum()) < 4.5 * error


def log_prior(mode, width):
    return stats.norm.logpdf(mode, 0, 10) + stats.invgamma.logpdf(width, 1, scale=0.02)


def midpoints(low, high, n):
    return low + (high - low) * (np.arange(n) + 0.5) / n


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", [FSSN, MSNBURR])
def test_one_class_against_quadrature(family, seed):
    y = np.arange(-1.5, 3.1, 0.5)
    counts = np.array([2.0, 6, 11, 12, 10, 7, 5, 3, 2, 1])
    grids = np.ix_(midpoints(-2.5, 1.5, 70), midpoints(0.2, 2, 70), midpoints(0.3, 4, 70))
    mode, width, skew = grids
    posterior = log_prior(mode, width)
    if family == FSSN:
        posterior = posterior + stats.gamma.logpdf(skew, 2)
        t = (y[:, None, None, None] - mode) / width
        logs = stats.norm.logpdf(np.where(t >= 0, t / skew, t * skew))
        logs += np.log(2 / width / (skew + 1 / skew))
    else:
        posterior = posterior + stats.beta.logpdf(skew, 2, 2, 0.3, 3.7)
        scale = width * np.sqrt(2 * np.pi) / (1 + 1 / skew) ** (skew + 1)
        logs = stats.genlogistic.logpdf(
            y[:, None, None, None], skew, mode - scale * np.log(skew), scale
        )
    posterior = posterior + np.tensordot(counts, logs, 1)
    draws = sample(ParameterSpace(family, 1e-3, 0.3, 4.0, 1.0), y, counts, [0.0], seed)
    for index, values in enumerate(grids):
        assert_same_moments(draws[:, :, 0, index], values, posterior)


@pytest.mark.parametrize("seed", range(2))
def test_two_overlapping_classes_against_quadrature(seed):
    """All five parameters of a mixture, with the labels summed out by brute force."""
    y = np.arange(-4.0, 4.6, 0.5)
    counts = np.rint(150 * (0.35 * stats.norm.pdf(y, -1.7, 0.8) + 0.65 * stats.norm.pdf(y, 1.4, 1)))
    ranges = [(-2.5, -0.8), (0.45, 1.4), (0.85, 1.9), (0.7, 1.45), (0.2, 0.55)]
    grids = np.ix_(*(midpoints(*ends, 17) for ends in ranges))
    mode1, width1, mode2, width2, weight = grids
    posterior = log_prior(mode1, width1) + log_prior(mode2, width2)
    for value, count in zip(y, counts, strict=True):
        first, second = stats.norm.pdf(value, mode1, width1), stats.norm.pdf(value, mode2, width2)
        posterior = posterior + count * np.log(weight * first + (1 - weight) * second)
    draws = sample(
        ParameterSpace(GAUSSIAN, 1e-3, 1.0, 1.0, 1.0), y, counts, [-1.0, 1.0], seed, 3000
    )
    for (j, index), values in zip([(0, 0), (0, 1), (1, 0), (1, 1), (0, 3)], grids, strict=True):
        assert_same_moments(draws[:, :, j, index], values, posterior)


def test_labels_are_multinomial():
    resp = np.repeat([[0.2], [0.0], [0.45], [0.35]], 4000, axis=1)
    for count in (7, 50_000):
        out = np.empty_like(resp)
        draw_labels(np.full(4000, float(count)), resp, np.random.default_rng(0), out)
        expected = stats.multinomial(count, resp[:, 0])
        assert (out.sum(axis=0) == count).all()
        np.testing.assert_allclose(out.mean(axis=1), expected.mean(), atol=0.04 * count**0.5)
        np.testing.assert_allclose(np.cov(out), expected.cov(), atol=0.025 * count)


def skewed(model, rng, size, mode, width, skew):
    if model == "msnburr":
        scale = width * np.sqrt(2 * np.pi) / (1 + 1 / skew) ** (skew + 1)
        return stats.genlogistic.rvs(
            skew, mode - scale * np.log(skew), scale, size, random_state=rng
        )
    side = np.where(rng.random(size) < skew**2 / (1 + skew**2), skew, -1 / skew)
    return mode + width * side * np.abs(rng.standard_normal(size))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fit", ["gibbs", "em"])
@pytest.mark.parametrize("model", ["fssn", "msnburr"])
def test_skewed_mixture_is_recovered(model, fit, seed):
    truth = {"mode": [40, 110, 190], "width": [8, 12, 9], "skew": [2, 1, 0.6]}
    sizes, rng = [20_000, 60_000, 10_000], np.random.default_rng(seed)
    parts = [skewed(model, rng, *row) for row in zip(sizes, *truth.values(), strict=True)]
    result = nenomimo.segment(np.concatenate(parts).reshape(300, 300), model=model, k=3, fit=fit)
    truth["weight"] = np.divide(sizes, 90_000)
    assert result.converged
    for name, values in truth.items():
        np.testing.assert_allclose(
            result.parameters[name], values, rtol=0.2 if name == "skew" else 0.04
        )
    assert bool(result.posterior) == (fit == "gibbs")
    for name, samples in result.posterior.items():
        low, high = samples.interval
        assert samples.trace.shape == (4, 500, 3)
        assert (np.abs(samples.mean - truth[name]) < high - low).all()  # about four deviations
        assert samples.r_hat.max() < 1.1
        assert samples.effective_size.min() > 50


def test_diagnostics_on_chains_with_known_correlation():
    noise = np.random.default_rng(0).standard_normal((4, 20_000))
    for t in range(1, noise.shape[1]):
        noise[:, t] += 0.8 * noise[:, t - 1]
    assert effective_size(noise) == pytest.approx(80_000 * 0.2 / 1.8, rel=0.12)
    assert r_hat(noise) == pytest.approx(1, abs=0.01)
    assert r_hat(noise + np.arange(4)[:, None]) > 1.2
    assert r_hat(noise + np.linspace(0, 8, 20_000)) > 1.2
