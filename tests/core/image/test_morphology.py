import numpy as np
from scipy import ndimage

from nenomimo.core.image.filters import blur
from nenomimo.core.image.morphology import depth, grown


def test_distances_and_smoothing_against_scipy():
    rng, spacing = np.random.default_rng(0), (2.5, 1.0, 0.7)
    noise = rng.normal(size=(24, 40, 50))
    mask = ndimage.gaussian_filter(noise, 3) > 0
    exact = ndimage.distance_transform_edt(mask, spacing)
    np.testing.assert_allclose(depth(mask, spacing, 6), np.minimum(exact, 6), atol=1e-5)
    np.testing.assert_array_equal(grown(~mask, spacing, 3), exact <= 3)
    smooth, inner = (
        ndimage.gaussian_filter(noise, 2 / np.array(spacing)),
        np.s_[6:-6, 12:-12, 16:-16],
    )
    np.testing.assert_allclose(blur(noise, spacing, 2)[inner], smooth[inner], atol=1e-4)
