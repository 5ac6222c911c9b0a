import numpy as np
import pytest
from helpers import dice, head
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
