import numpy as np
import pytest
from helpers import brain, dice, head
from scipy import ndimage

import nenomimo

SHAPE = (84, 112, 92)


@pytest.mark.parametrize("shape", [SHAPE, (42, 112, 92), (224, 184)])
@pytest.mark.parametrize("contrast", ["t1", "flair"])
def test_brain_mask(shape, contrast):
    whole, stripped = (head(shape, contrast=contrast, skull=skull) for skull in (True, False))
    assert dice(nenomimo.brain_mask(whole.volume), whole.brain) > 0.93
    np.testing.assert_array_equal(nenomimo.brain_mask(stripped.volume), stripped.brain)


def test_segmenting_a_whole_head_strips_it_unless_told_not_to():
    made = head(SHAPE, skull=True)
    result = nenomimo.segment(made.volume, model="gmm", k=3)
    assert "skull" in result.notes[0]
    assert dice(result.labels > 0, made.brain) > 0.93
    assert nenomimo.segment(made.volume, model="gmm", k=3, strip="off").labels.all()


def test_what_is_no_head_is_left_alone():
    clouds = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 5)
    assert nenomimo.brain_mask(clouds).all()


@pytest.mark.parametrize("change", ["slab", "small", "neck", "noise", "dark lesion", "dark scalp"])
def test_heads_as_people_bring_them(change):
    made, rng = head(SHAPE, skull=True), np.random.default_rng(0)
    image, truth, spacing = made.image.astype(np.float32), made.brain, made.spacing
    lesion = np.linalg.norm(np.indices(SHAPE).T - (42, 56, 21), axis=-1).T < 11
    if change == "slab":
        image, truth = image[32:52], truth[32:52]
    elif change == "small":
        spacing = np.multiply(spacing, 0.75)
    elif change == "neck":
        image = np.concatenate([image, np.repeat(image[-8:-7], 55, axis=0)])
        truth = np.pad(truth, ((0, 55), (0, 0), (0, 0)))
    elif change == "noise":
        image = np.where(image > 80, np.minimum(image, 580), rng.uniform(0, 580, SHAPE))
    elif change == "dark lesion":
        image[lesion & truth] *= 0.25
    else:
        image[~truth] *= 0.25
    found = nenomimo.brain_mask(image, spacing=spacing)
    assert dice(found, truth) > 0.9
    assert change != "dark lesion" or found[lesion & truth].mean() > 0.8


@pytest.mark.parametrize("contrast", ["t1", "t2", "flair"])
def test_a_stripped_brain_is_not_stripped_again(contrast):
    volume, labels = brain(contrast, tumour=True)
    np.testing.assert_array_equal(nenomimo.brain_mask(volume), ndimage.binary_fill_holes(labels))


@pytest.mark.parametrize("kind", [np.float32, np.int16])
def test_the_ripples_that_splines_leave_are_background(kind):
    volume, labels = brain()
    moved = ndimage.shift(10 * volume.data, (0.4, 0.3, 0.2)).astype(kind)
    assert np.count_nonzero(moved) > 1.2 * np.count_nonzero(labels)
    result = nenomimo.segment(moved, spacing=volume.spacing, model="gmm", k=3)
    assert dice(result.labels > 0, labels > 0) > 0.96


def test_an_unsure_mask_is_doubtful(monkeypatch):
    volume = head(SHAPE, skull=True).volume
    for chance, stripped in ((0.5, False), (0.75, True)):
        monkeypatch.setattr("nenomimo.core.anatomy.head.Head.surrounded", chance)
        result = nenomimo.segment(volume, model="gmm", k=3)
        assert result.stripped == stripped
        assert [note.kind for note in result.notes if note.doubtful] == ["unsure_brain"]
