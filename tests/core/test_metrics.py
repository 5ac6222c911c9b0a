import numpy as np
import pytest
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
