import numpy as np
import pytest
from helpers import SMALL, head
from scipy import ndimage

import nenomimo


def test_a_seed_fixes_the_anatomy_in_every_contrast():
    np.testing.assert_array_equal(nenomimo.phantom(SMALL).image, head().image)
    np.testing.assert_array_equal(head(contrast="flair", skull=True).labels, head().labels)
    assert (head(seed=1).labels != head().labels).any()


@pytest.mark.parametrize(("contrast", "brightest"), [("t1", 3), ("flair", 4), ("t1ce", 5)])
def test_each_contrast_has_its_brightest_tissue(contrast, brightest):
    made = head(contrast=contrast, tumour=True)
    assert np.argmax(ndimage.mean(made.image, made.labels, range(1, 7))) + 1 == brightest


def test_noise_and_bias_have_the_stated_size():
    clean = head(noise=0)
    white = clean.image == 400
    assert head(noise=0.05).image[white].std() == pytest.approx(20, rel=0.05)
    gain = head(noise=0, bias=0.4).image[clean.brain] / clean.image[clean.brain]
    assert (gain.min(), gain.max()) == pytest.approx((0.8, 1.2), abs=0.02)
