import numpy as np
import pytest
from helpers import dice, head
from scipy import ndimage
from scipy.spatial.distance import pdist

import nenomimo
from nenomimo.core.image.boxes import bounding_box, widened

SHAPE = (84, 112, 92)


def case(shape=SHAPE, contrast="flair", **options):
    return head(shape, contrast=contrast, tumour=True, **options)


def box_for(mask):
    return widened(bounding_box(mask), 3, (1,) * mask.ndim, mask.shape)


def middle(mask):
    return np.unravel_index(ndimage.distance_transform_edt(mask).argmax(), mask.shape)


@pytest.mark.parametrize("shape", [SHAPE, (28, 112, 92), (224, 184)])
@pytest.mark.parametrize("skull", [False, True])
def test_find(shape, skull):
    made = case(shape, skull=skull)
    roi = nenomimo.extract_roi(made.volume)
    assert dice(roi.mask, made.tumour) > 0.85
    assert ("The skull and scalp were left out." in roi.notes) == skull


@pytest.mark.parametrize("skull", [False, True])
def test_nothing_stands_out_in_a_healthy_brain(skull):
    roi = nenomimo.extract_roi(head(SHAPE, contrast="flair", skull=skull, bias=0.2).volume)
    assert not roi.mask.any()
    assert "Nothing stands out" in roi.notes[0]


def test_candidates_come_in_turn():
    made = case()
    second = np.linalg.norm(np.indices(SHAPE).T - (42, 30, 58), axis=-1).T < 7
    image = np.where(second, 800, made.image)
    found = [nenomimo.extract_roi(image, spacing=made.spacing, candidate=i) for i in (0, 1)]
    assert found[0].candidates == 2
    assert dice(found[0].mask, made.tumour) > 0.85
    assert dice(found[1].mask, second) > 0.85


@pytest.mark.parametrize("shape", [SHAPE, (28, 112, 92), (224, 184)])
def test_a_box_works_for_dark_as_for_bright(shape):
    made = case(shape)
    prompts = {"box": box_for(made.tumour), "mask": made.brain, "spacing": made.spacing}
    bright, dark = (nenomimo.extract_roi(sign * made.image, **prompts).mask for sign in (1, -1))
    assert dice(bright, made.tumour) > 0.9
    assert dice(dark, bright) > 0.98


def test_a_second_contrast_shows_what_the_first_cannot():
    rng = np.random.default_rng(0)
    square = np.zeros((80, 80), bool)
    square[25:55, 30:50] = square[35:45, 20:60] = True
    blind, seeing = rng.normal(size=square.shape), rng.normal(size=square.shape) + 6 * square
    alone, both = (
        nenomimo.extract_roi(x, box=box_for(square)).mask for x in (blind, [blind, seeing])
    )
    assert dice(both, square) > max(0.93, dice(alone, square))


@pytest.mark.parametrize("seed", range(3))
def test_every_click_is_obeyed_and_acts_nearby(seed):
    made, rng = case(), np.random.default_rng(seed)
    outliner, box = nenomimo.Outliner(made.volume), box_for(made.tumour)
    before = outliner.outline(box=box).mask
    inside = rng.choice(
        np.argwhere(made.brain & ~before & ndimage.binary_dilation(before, iterations=3)), 3
    )
    outside = rng.choice(np.argwhere(before), 3)
    mask = outliner.outline(box=box, inside=inside, outside=outside, grow=seed - 1).mask
    assert mask[*inside.T].all()
    assert not mask[*outside.T].any()

    changed = np.argwhere(outliner.outline(box=box, inside=inside[:1]).mask != before)
    assert len(changed) > 1
    assert np.linalg.norm((changed - inside[0]) * made.spacing, axis=1).max() < 38


def test_kept_state_changes_nothing():
    made = case()
    outliner, prompts = nenomimo.Outliner(made.volume), {"inside": [middle(made.tumour)]}
    outliner.outline(box=box_for(made.tumour), outside=prompts["inside"])
    fresh = nenomimo.extract_roi(made.volume, **prompts).mask
    np.testing.assert_array_equal(outliner.outline(**prompts).mask, fresh)
    assert dice(fresh, made.tumour) > 0.85


def test_sizes():
    made = case((28, 56, 46))
    roi = nenomimo.extract_roi(made.volume, start=made.tumour)
    np.testing.assert_array_equal(roi.mask, made.tumour)
    assert roi.volume == pytest.approx(made.tumour.sum() * np.prod(made.spacing) / 1000)
    assert roi.diameter == pytest.approx(pdist(np.argwhere(made.tumour) * made.spacing).max())
    assert "voxels" in nenomimo.extract_roi(made.image, start=made.tumour).summary


@pytest.mark.parametrize(
    ("prompts", "words"),
    [
        ({"inside": [(999, 0, 0)]}, "outside the image"),
        ({"inside": [(-1, 50, 50)]}, "outside the image"),
        ({"outside": [(0, 0, 0)]}, "outside the mask"),
        ({"inside": [(1, 2)]}, "3 voxel indices"),
        ({"box": np.s_[5:5, :, :]}, "box is empty"),
        ({"box": np.s_[:3, :3, :3]}, "box is empty"),
        ({"inside": [(40, 50, 50)], "outside": [(40, 50, 50)]}, "both inside and outside"),
        ({"candidate": 7}, "candidate must be"),
    ],
)
def test_bad_prompts(prompts, words):
    with pytest.raises(ValueError, match=words):
        nenomimo.extract_roi(case().volume, **prompts)
