import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn import metrics

import nenomimo


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_scikit_learn(seed):
    ours, truth, mask = np.random.default_rng(seed).choice([0, 1, 2, 700], (3, 12, 14))
    result = nenomimo.compare(ours, truth.astype(float), mask=mask)
    pair, options = (truth[mask > 0], ours[mask > 0]), {"labels": [1, 2, 700], "average": None}
    assert list(result.dice) == [1, 2, 700]
    np.testing.assert_allclose(list(result.dice.values()), metrics.f1_score(*pair, **options))
    np.testing.assert_allclose(
        list(result.jaccard.values()), metrics.jaccard_score(*pair, **options)
    )
    assert result.misclassification == pytest.approx(metrics.zero_one_loss(*pair))


def test_a_label_in_one_image_only_scores_zero():
    assert nenomimo.compare(np.array([[1, 2]]), np.array([[1, 3]])).dice == {1: 1, 2: 0, 3: 0}


@pytest.mark.parametrize(
    ("truth", "words"), [(np.ones((3, 4)), "shapes differ"), (np.full((3, 3), 0.5), "whole")]
)
def test_bad_input_is_named(truth, words):
    with pytest.raises(ValueError, match=words):
        nenomimo.compare(np.ones((3, 3)), truth)


@pytest.mark.parametrize("shape", [(14, 17, 12), (1, 30, 24)])
def test_distances_and_volumes_against_a_naive_version(shape):
    rng, spacing = np.random.default_rng(0), (3.0, 1.0, 0.5)
    first, second = ndimage.gaussian_filter(rng.normal(size=(2, *shape)), (0, 2, 2, 2)) > 0
    edges = [m.squeeze() & ~ndimage.binary_erosion(m.squeeze()) for m in (first, second)]
    distances = cdist(*(np.argwhere(edge) * spacing[-edge.ndim :] for edge in edges))
    expected = max(np.percentile(distances.min(axis=axis), 95) for axis in (0, 1))
    result = nenomimo.compare(first, second, spacing=spacing)
    assert result.hausdorff95[1] == pytest.approx(expected)
    assert result.volume_difference[1] == pytest.approx((first.sum() - second.sum()) * 0.0015)
    np.testing.assert_array_equal(result.disagreement, (first & ~second) + 2 * (second & ~first))


def test_matching():
    truth = np.array([[1, 1, 1, 2, 2, 2, 0, 0]])
    result = nenomimo.compare(np.array([[7, 7, 1, 1, 1, 1, 2, 0]]), truth, match=True)
    assert result.renumbered == {7: 1, 1: 2, 2: 8}
    assert result.dice == {1: 0.8, 2: 6 / 7, 8: 0}
    assert np.isnan(result.hausdorff95[8])
    assert "difference_voxels" in result.table


@pytest.mark.parametrize("shape", [(14, 17, 12), (1, 30, 24), (20, 1, 9), (25, 21)])
@pytest.mark.parametrize("order", "CF")
def test_surface_dice_and_lesion_counts_against_scipy(shape, order):
    rng, spacing = np.random.default_rng(1), np.array([2.0, 1.0, 0.7])[: len(shape)]
    pair = [
        np.asarray(ndimage.gaussian_filter(rng.normal(size=shape), 1) > 0.2, order=order)
        for _ in "ab"
    ]
    ours, theirs = (mask.squeeze() for mask in pair)
    edges = [np.argwhere(m & ~ndimage.binary_erosion(m)) for m in (ours, theirs)]
    distances = cdist(*(edge * spacing[np.greater(shape, 1)] for edge in edges))
    for tolerance in (1.5, 6):
        result = nenomimo.compare(*pair, spacing=spacing, tolerance=tolerance)
        near = np.append(distances.min(axis=0), distances.min(axis=1)) <= tolerance
        assert result.surface_dice[1] == pytest.approx(near.mean())
    (made, count), (true, lesions) = (
        ndimage.label(m, np.ones((3,) * m.ndim)) for m in (ours, theirs)
    )
    found, real = (np.unique(x[ours & theirs]).size for x in (true, made))
    assert result.lesions[1] == {"found": found, "missed": lesions - found, "false": count - real}


def test_merged_regions():
    truth = np.array([[0, 2, 2, 4, 1, 1, 4, 2]])
    outline = nenomimo.compare(truth > 0, truth)
    assert (outline.dice["whole"], outline.summary[:20]) == (1, "Dice of whole 1.0000")
    parts = nenomimo.compare(np.array([[0, 2, 3, 3, 1, 1, 3, 2]]), truth)
    assert [parts.dice[name] for name in ("whole", "core", "enhancing")] == [1, 8 / 9, 0.8]
    assert nenomimo.compare(truth, truth, regions="a=1+2").table["label"] == [1, 2, 4, "a"]
    with pytest.raises(ValueError, match="no region"):
        nenomimo.compare(truth, truth, regions="liver")
