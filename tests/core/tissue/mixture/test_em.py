import numpy as np
import pytest
from helpers import head
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples
from sklearn.mixture import GaussianMixture

import nenomimo
from nenomimo.core.settings import FAMILY_NAMES
from nenomimo.core.tissue.mixture.fitting import best_k
from nenomimo.core.tissue.partitions import confined, k_means, overall_silhouette


def test_gmm_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    data = np.rint(rng.normal(np.repeat([40, 90, 125], [3000, 9000, 8000]), 11))
    ours = nenomimo.segment(data.reshape(100, 200), model="gmm", k=3)
    theirs = GaussianMixture(3, tol=1e-10, max_iter=2000, random_state=0).fit(data[:, None])
    order = theirs.means_[:, 0].argsort()
    np.testing.assert_allclose(ours.parameters["mode"], theirs.means_[order, 0], rtol=1e-3)
    np.testing.assert_allclose(
        ours.parameters["width"] ** 2, theirs.covariances_[order, 0, 0], rtol=5e-3
    )
    np.testing.assert_allclose(ours.parameters["weight"], theirs.weights_[order], rtol=5e-3)
    assert ours.likelihoods[-1] == pytest.approx(theirs.score(data[:, None]), abs=5e-3)


def test_ggmm_recovers_exponents():
    parts = [stats.gennorm.rvs(b, m, 10, 30_000, random_state=0) for b, m in ((1.3, 0), (4, 70))]
    result = nenomimo.segment(np.reshape(parts, (200, 300)), model="ggmm", k=2)
    np.testing.assert_allclose(result.parameters["exponent"], [1.3, 4], rtol=0.06)
    np.testing.assert_allclose(result.parameters["width"], np.std(parts, axis=1), rtol=0.02)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_any_family_is_fitted_either_way(family):
    em, gibbs = (
        nenomimo.segment(head().image, model="gmm", k=3, family=family, fit=fit)
        for fit in ("em", "gibbs")
    )
    assert em.converged
    assert (np.diff(em.likelihoods) >= 0).all()
    np.testing.assert_allclose(em.parameters["mode"], gibbs.parameters["mode"], rtol=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_silhouette_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y, counts = np.sort(rng.normal(size=30)), rng.integers(0, 9, 30)
    classes = np.sort(rng.integers(0, 4, 30)) if seed % 2 else rng.integers(0, 4, 30)
    counts[-1], classes[-1] = 1, 4  # a class of one voxel
    labels = np.repeat(classes, counts)
    each = silhouette_samples(np.repeat(y, counts)[:, None], labels, metric="sqeuclidean")
    expected = np.mean([each[labels == j].mean() for j in range(5)])
    assert overall_silhouette(y, counts, classes, 5) == pytest.approx(expected, abs=1e-12)


def test_scores_are_the_silhouette_of_the_labels():
    image = head((48, 48)).image // 3
    result = nenomimo.segment(image, model="msnburr", k=(2, 4))
    labels, values = result.labels[result.labels > 0], image[result.labels > 0]
    each = silhouette_samples(values[:, None], labels, metric="sqeuclidean")
    expected = np.mean([each[labels == j + 1].mean() for j in range(result.k)])
    assert list(result.scores) == [2, 3, 4]
    assert result.scores[result.k] == pytest.approx(expected) == max(result.scores.values())


def test_an_empty_class_cannot_win():
    score = overall_silhouette(np.arange(4.0), np.full(4, 5), np.array([0, 0, 2, 2]), 3)
    assert best_k({3: score, 4: -0.5}) == 4


@pytest.mark.parametrize("seed", range(4))
def test_k_means_is_never_worse_than_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y, counts = np.sort(rng.normal(size=60)), rng.integers(1, 99, 60).astype(float)
    classes = k_means(y, counts, 5)
    means = np.bincount(classes, counts * y) / np.bincount(classes, counts)
    theirs = KMeans(5, n_init=20, random_state=0).fit(y[:, None], sample_weight=counts)
    assert counts @ (y - means[classes]) ** 2 <= theirs.inertia_ * (1 + 1e-9)


def test_a_wide_bright_class_does_not_claim_the_dark_gap():
    y, modes = np.arange(256.0), np.array([2.0, 115, 227])
    logs = stats.norm.logpdf(y, modes[:, None], [[3], [12], [70]])
    assert logs.argmax(axis=0)[40] == 2
    assert (np.diff(confined(logs, y, modes, np.inf).argmax(axis=0)) >= 0).all()
