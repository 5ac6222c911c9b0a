import pickle

import dask.array as da
import numpy as np
import pytest
from helpers import SMALL, head, stripes
from sklearn.metrics import roc_auc_score

import nenomimo
from nenomimo.core.settings import MODELS


@pytest.mark.parametrize("model", ["adaptive", "fssn", "wscfmm", "gmm"])
def test_another_k_is_what_asking_for_it_gives(model):
    result = nenomimo.segment(head().volume, model=model, k=(3, 5)).with_k(5)
    again = nenomimo.segment(head().volume, **vars(result.settings))
    assert (result.k, list(result.scores)) == (5, [3, 4, 5])
    np.testing.assert_array_equal(result.labels, again.labels)


@pytest.mark.parametrize("model", MODELS)
def test_uncertainty_marks_errors_and_curves_fit_the_histogram(model):
    made = head((224, 184), noise=0.08)
    result = nenomimo.segment(made.volume, model=model, k=3)
    wrong = (result.labels != made.labels)[made.brain]
    assert roc_auc_score(wrong, result.uncertainty()[made.brain]) > 0.75
    assert not result.uncertainty()[~made.brain].any()
    histogram = result.fit.histogram
    fitted = np.cumsum(result.fit.densities.sum(axis=0)) * np.diff(histogram.positions[:2])
    assert np.abs(fitted - np.cumsum(histogram.counts) / histogram.counts.sum()).max() < 0.06


def test_each_slice_by_itself():
    image, truth = stripes((30, 5, 36))
    image = image * np.array([1, 3, 9, 1, 1])[:, np.newaxis]
    image[:, 3] = 7
    stack = nenomimo.segment_slices(image, 1, model="gmm", k=3, spacing=(1, 5, 2))
    np.testing.assert_array_equal(stack.labels[:, [0, 1, 2, 4]], truth[:, :4])
    assert not stack.labels[:, 3].any()
    assert "No labels on slice 3" in stack.notes[0]
    assert stack.table["slice"] == [0, 0, 0, 1, 1, 1, 2, 2, 2, 4, 4, 4]
    np.testing.assert_allclose(stack.table["volume_ml"], 30 * 12 * 10 / 1000)


def test_each_frame_by_itself():
    series = np.array([head().image, head(contrast="flair").image])
    stack = nenomimo.segment_frames(series, k=3)
    for frame, labels in zip(series, stack.labels, strict=True):
        np.testing.assert_array_equal(labels, nenomimo.segment(frame, k=3).labels)


@pytest.mark.parametrize("bias", ["on", "off"])
@pytest.mark.parametrize("model", ["adaptive", "gmm", "msnburr", "wscfmm"])
def test_a_record_reproduces_its_labels_also_after_pickling(model, bias):
    image = head(bias=0.4).volume
    first = nenomimo.segment(image, model=model, bias=bias, k=(2, 4), sweeps=40)
    copy = pickle.loads(pickle.dumps(first))
    np.testing.assert_array_equal(copy.probabilities(), first.probabilities())
    for result in (copy, *map(copy.with_k, (2, 3, 4))):
        again = nenomimo.segment(image, **vars(result.record.settings))
        np.testing.assert_array_equal(again.labels, result.labels)


def test_other_results_can_be_pickled():
    made = head(contrast="flair", tumour=True)
    for result, name in (
        (nenomimo.extract_roi(made.volume), "mask"),
        (nenomimo.compare(made.labels, made.labels // 2), "disagreement"),
        (nenomimo.segment_slices(made.image[18:21], 0, model="gmm", k=3), "labels"),
        (nenomimo.segment(da.from_array(made.image, 30), model="gmm", k=3), "labels"),
    ):
        copy = pickle.loads(pickle.dumps(result))
        np.testing.assert_array_equal(getattr(copy, name), getattr(result, name))


def test_a_label_with_no_seed_inside_the_mask_is_refused():
    seeds = np.where(np.random.default_rng(0).random(SMALL) < 0.02, head().labels % 3, 0)
    seeds[0, 0, :5] = 3
    with pytest.raises(nenomimo.InputError, match=r"label 3 .* outside the mask"):
        nenomimo.segment(head().volume, seeds=seeds, mask=head().labels > 0)
