"""The vectorised steps against the equations, written out voxel by voxel."""

from itertools import product

import numpy as np
import pytest
from helpers import head, stripes
from scipy import optimize

import nenomimo
from nenomimo.core.kernels.lanes import LANES
from nenomimo.core.kernels.neighbours import Rows
from nenomimo.core.tissue.mixture.spatial_steps import (
    MIXING_FLOOR,
    Buffers,
    Field,
    label_rows,
    update_rows,
)

BETA = 0.7


def simplex(vector):
    shift = optimize.brentq(
        lambda t: np.maximum(vector - t, 0).sum() - 1, vector.min() - 1, vector.max()
    )
    return np.maximum(vector - shift, MIXING_FLOOR)


class Case:
    def __init__(self, shape, k, order, spacing, seed=0):
        rng = np.random.default_rng(seed)
        self.mask = rng.random(shape) < 0.6
        self.levels = (rng.integers(1, 20, shape) * self.mask).astype(np.uint16)
        self.table = np.vstack([np.zeros(k), rng.random((19, k))]).astype(np.float32)
        self.pi = rng.dirichlet([0.5] * k, shape).clip(1e-3) * self.mask[..., None]
        self.pi /= np.maximum(self.pi.sum(axis=-1, keepdims=True), 1e-9)
        self.k, self.order, self.spacing = k, order, np.array(spacing)
        self.rows = Rows.of(self.mask)
        self.field = Field(
            self.rows.flatten(self.levels), self.table, self.rows.zeros(np.float32, k)
        )
        self.rows.view(self.field.mixing)[...] = np.moveaxis(self.pi, -1, 0)

    @property
    def fast_pi(self):
        return np.moveaxis(self.rows.view(self.field.mixing), 0, -1).copy()

    def update(self, rows, by_gradient):
        around, weights = self.rows.neighbourhood(self.spacing, self.order), np.zeros((20, self.k))
        row = Buffers.empty(self.k, self.rows.width)
        unrolled = (0,) * (3 if weights.shape[1] == 3 else 1)
        return update_rows(
            rows, self.field, around, BETA, by_gradient, row, weights, unrolled
        ), weights

    def in_order(self):
        """Each row as the kernel takes it, and its voxels."""
        for row in np.concatenate([chunk for phase in self.rows.phases for chunk in phase]):
            z, y, _ = np.unravel_index(row[0] - LANES, self.rows.padded)
            z, y = z - (self.mask.shape[0] > 1), y - 1
            yield row[None], [(z, y, x) for x in np.flatnonzero(self.mask[z, y])]

    def neighbours(self, pi, at):
        nearest = self.spacing[np.array(self.mask.shape) > 1].min()
        for move in product((-1, 0, 1), repeat=3):
            other = tuple(np.add(at, move))
            within = all(0 <= i < n for i, n in zip(other, self.mask.shape, strict=True))
            if 0 < np.count_nonzero(move) <= self.order and within and self.mask[other]:
                yield nearest / np.linalg.norm(move * self.spacing), pi[other]


CASES = [
    ((1, 7, 37), 2, 1, (9, 1, 1)),
    ((1, 6, 16), 3, 2, (1, 2, 1)),
    ((4, 5, 19), 3, 1, (3, 1, 1)),
]
CASES += [((3, 4, 15), 5, 2, (1, 1, 2)), ((3, 3, 33), 9, 3, (1, 1, 1))]


@pytest.mark.parametrize("arguments", CASES)
def test_an_iteration_of_scmm(arguments):
    case = Case(*arguments)
    pi, likelihood, weights = case.pi.copy(), 0, np.zeros((20, case.k))
    for _, voxels in case.in_order():
        new = pi.copy()
        for at in voxels:
            joint = pi[at] * case.table[case.levels[at]]
            z = joint / joint.sum()
            likelihood += np.log(joint.sum())
            weights[case.levels[at]] += z
            derivatives = [
                (w / (1 + ((pi[at] - p) ** 2).sum()) ** 2, p) for w, p in case.neighbours(pi, at)
            ]
            g, s = sum(w for w, _ in derivatives), sum(w * p for w, p in derivatives)
            roots = (
                [max(np.roots([4 * BETA * g, -4 * BETA * s[j], -z[j]])) for j in range(case.k)]
                if derivatives
                else z
            )
            new[at] = simplex(np.array(roots))
        pi = new
    totals, parts = zip(*case.rows.sweep(lambda rows: case.update(rows, False)), strict=True)
    np.testing.assert_allclose(case.fast_pi, pi, atol=2e-5)
    np.testing.assert_allclose(sum(parts), weights, atol=1e-4)
    assert sum(totals) == pytest.approx(likelihood, rel=1e-5)


@pytest.mark.parametrize("arguments", CASES)
def test_svfmm_steps_along_the_gradient_and_never_downhill(arguments):
    case, gains = Case(*arguments), []
    for row, voxels in case.in_order():
        before = case.fast_pi.astype(float)
        case.update(row, True)
        after = case.fast_pi
        for at in voxels:
            z = before[at] * case.table[case.levels[at]]
            z /= z.sum()
            around = list(case.neighbours(before, at))
            if not around:
                np.testing.assert_allclose(after[at], z, atol=1e-5)
                continue

            def objective(pi, z=z, around=around):
                distances = [(w, ((pi - p) ** 2).sum()) for w, p in around]
                return z @ np.log(pi) - 2 * BETA * sum(w * u / (1 + u) for w, u in distances)

            gains.append(objective(after[at]) - objective(before[at]))
            gradient = optimize.approx_fprime(before[at], objective, 1e-9)
            coupling = sum(w / (1 + ((before[at] - p) ** 2).sum()) ** 2 for w, p in around)
            lengths = np.append(0.25 ** np.arange(6), 0) / (4 * BETA * coupling + 1)
            misses = [np.abs(simplex(before[at] + t * gradient) - after[at]).max() for t in lengths]
            assert min(misses) < 1e-4
    assert min(gains) > -1e-4
    assert np.median(gains) > 0.01


def test_labels_follow_the_largest_posterior():
    case = Case(*CASES[2])
    joint, labels = case.pi * case.table[case.levels], case.rows.zeros(np.uint8)
    case.rows.sweep(
        lambda rows: label_rows(rows, case.field, Buffers.empty(3, 0).posterior, labels)
    )
    np.testing.assert_array_equal(case.rows.view(labels), (joint.argmax(axis=-1) + 1) * case.mask)


@pytest.mark.parametrize("model", ["wscfmm", "scmm", "svfmm"])
@pytest.mark.parametrize("shape", [(60, 72), (9, 30, 36)])
def test_the_prior_removes_noise(model, shape):
    image, truth = stripes(shape, noise=16)
    plain, spatial = (nenomimo.segment(image, model=m, k=3) for m in ("gmm", model))
    assert spatial.converged
    assert (spatial.labels != truth).mean() < 0.75 * (plain.labels != truth).mean()


def test_wscfmm_is_scmm_with_a_scaled_beta():
    weighted = nenomimo.segment(head().image, model="wscfmm", k=3, weight=0.5, beta=3)
    plain = nenomimo.segment(head().image, model="scmm", k=3, beta=0.75)
    np.testing.assert_array_equal(weighted.labels, plain.labels)


def test_thick_slices_are_smoothed_less():
    truth = np.broadcast_to(1 + np.arange(12)[:, None, None] % 2, (12, 30, 30))
    image = np.random.default_rng(0).normal(truth, 0.3)
    thin, thick = (
        nenomimo.segment(image, model="wscfmm", k=2, spacing=(s, 1, 1)).labels for s in (1, 8)
    )
    assert (thick != truth).mean() < 0.5 * (thin != truth).mean()


def test_skewed_classes_under_a_spatial_prior():
    _, truth = stripes((90, 90))
    image = 50 * truth + np.random.default_rng(0).gumbel(0, 9, truth.shape)
    result = nenomimo.segment(image, model="wscfmm", family="msnburr", k=3)
    assert (result.parameters["skew"] > 3).all()
    assert (result.labels != truth).mean() < 0.01


def test_stopping_short_is_reported():
    result = nenomimo.segment(head().image, model="scmm", k=3, max_iterations=2)
    assert not result.converged
    assert "iteration limit" in result.notes[0]
