import numpy as np
import pytest
from helpers import dice, head
from scipy import ndimage
from scipy.spatial.distance import pdist

import nenomimo
from nenomimo.core.image.boxes import bounding_box, on_slice, widened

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


def test_find_keeps_a_dead_core_that_another_contrast_shows():
    flair, t1ce = case(skull=True), case(contrast="t1ce", skull=True)
    assert nenomimo.extract_roi([flair.volume, t1ce.volume]).mask[flair.labels == 6].all()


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
    centre = middle(made.tumour)
    marks = [(centre, True), (np.add(centre, (0, 6, 0)), False), (np.add(centre, (0, 0, 13)), True)]
    outliner = nenomimo.Outliner(made.volume)
    outliner.outline(box=box_for(made.tumour), outside=[centre])
    for count in (1, 2, 3, 1):
        fresh = nenomimo.extract_roi(made.volume, marks=marks[:count]).mask
        np.testing.assert_array_equal(outliner.outline(marks=marks[:count]).mask, fresh)
    assert fresh[centre]


def organs(spacing=(1.0, 1.0, 1.0)):
    """A bean that touches a ball of nearly its intensity, with a 4 mm spot beside them."""
    z, y, x = np.ix_(*((np.arange(0, 120, step) - 60) for step in spacing))
    bean = (z / 30) ** 2 + (y / 34) ** 2 + ((x + 12 - y**2 / 90) / 17) ** 2 < 1
    ball = (z**2 + y**2 + (x - 22) ** 2 < 17**2) & ~bean
    spot = z**2 + (y - 48) ** 2 + (x + 40) ** 2 < 2.4**2
    image = 100.0 + 80 * bean + 125 * ball + 70 * spot
    image = ndimage.gaussian_filter(image, 0.6 / np.array(spacing))
    image += np.random.default_rng(0).normal(0, 6, image.shape)
    return nenomimo.Outliner(image, spacing=spacing), bean, ball, spot


@pytest.mark.parametrize("spacing", [(1.0, 1.0, 1.0), (6.0, 1.0, 1.0), (1.2, 1.2, 5.0)])
def test_any_prompt_outlines_an_organ(spacing):
    outliner, bean, *_ = organs(spacing)
    axis = int(np.argmax(spacing))
    at = middle(bean)[axis]
    for prompts in (
        {"inside": [middle(bean)]},
        {"box": box_for(bean), "inside": [middle(bean)]},
        {"box": on_slice(box_for(bean), axis, at), "inside": [middle(bean)]},
        {"lassos": [(axis, at, bean.take(at, axis))]},
    ):
        assert dice(outliner.outline(**prompts).mask, bean) > 0.88, [*prompts]


def test_a_click_gives_a_small_spot_and_on_nothing_gives_no_flood():
    outliner, bean, _, spot = organs()
    assert dice(outliner.outline(inside=[middle(spot)]).mask, spot) > 0.65
    both = outliner.outline(inside=[middle(bean), middle(spot)]).mask
    assert dice(both, bean) > 0.88
    assert both[spot].mean() > 0.5
    for shape in ((90, 90, 90), (200, 200)):
        noise = np.random.default_rng(0).normal(size=shape)
        assert 0 < nenomimo.extract_roi(noise, inside=[(45,) * len(shape)]).voxels < 300


@pytest.mark.parametrize("origin", [None, "box", "start"])
def test_lassos_are_kept_as_drawn(origin):
    outliner, bean, ball, _ = organs()
    first = {"box": {"box": box_for(bean)}, "start": {"start": bean}}.get(origin, {})
    lassos = [(0, at, (bean | ball)[at]) for at in (50, 60, 70)] + [(0, 85, 0 * bean[0])]
    mask = outliner.outline(lassos=lassos, grow=1, **first).mask
    for _, at, drawn in lassos:
        np.testing.assert_array_equal(mask[at], drawn)
    assert mask[ball].mean() > 0.7


def test_lassos_follow_a_volumes_axes():
    made = case()
    for axis in range(3):
        at = middle(made.tumour)[axis]
        mask = nenomimo.extract_roi(
            made.volume, lassos=[(axis, at, made.tumour.take(at, axis))]
        ).mask
        np.testing.assert_array_equal(mask.take(at, axis), made.tumour.take(at, axis))
        assert dice(mask, made.tumour) > 0.8


def test_a_correction_mends_its_own_error_and_leaves_the_rest_still():
    outliner, bean, ball, _ = organs()
    start = bean | ball
    start[:, :36] = False
    mended = outliner.outline(start=start, outside=[middle(ball)]).mask
    assert mended[ball].mean() < 0.25
    np.testing.assert_array_equal(mended[..., :45], start[..., :45])
    again = outliner.outline(
        start=start, marks=[(middle(ball), False), (middle(bean & ~start), True)]
    )
    assert again.mask[bean & ~start].mean() > 0.7
    np.testing.assert_array_equal(again.mask[:, 60:], mended[:, 60:])


@pytest.mark.parametrize(
    "shape", [(2, 2), (1, 9), (3, 4, 5), (2, 30, 30), (9, 1, 9), (1, 1, 7), (8, 8, 8, 1)]
)
def test_tiny_and_odd_images(shape):
    image = np.random.default_rng(0).normal(size=shape)
    first, last = (0,) * len(shape), tuple(np.subtract(shape, 1))
    for prompts in ({}, {"box": tuple(slice(None) for _ in shape)}, {"start": image > 0}):
        mask = nenomimo.extract_roi(image, inside=[first], outside=[last], **prompts).mask
        assert (mask[first], mask[last]) == (True, False)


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
        ({"lassos": [(0, 999, np.ones((112, 92)))]}, "no slice 999"),
        ({"lassos": [(0, 40, np.ones((92, 112)))]}, "112 x 92, not 92 x 112"),
        ({"lassos": [(0, 0, np.ones((112, 92)))]}, "outside the mask"),
        ({"lassos": np.ones((112, 92))}, "Each lasso"),
        ({"marks": [(40, 50, 50)]}, "Each mark"),
        ({"candidate": 7}, "candidate must be"),
    ],
)
def test_bad_prompts(prompts, words):
    with pytest.raises(ValueError, match=words):
        nenomimo.extract_roi(case().volume, **prompts)
