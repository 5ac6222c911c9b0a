from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import zarr
from helpers import head
from scipy import ndimage

import nenomimo
from nenomimo.chunked.holes import fill_holes
from nenomimo.core import limits


@pytest.mark.parametrize("shape", [(17, 20, 23), (1, 40, 50), (40, 50)])
@pytest.mark.parametrize("seed", range(3))
def test_holes_across_chunks_against_scipy(shape, seed):
    mask = np.random.default_rng(seed).random(shape) < (
        0.68 if min(shape) > 1 and len(shape) > 2 else 0.42
    )
    filled = fill_holes(da.from_array(mask, chunks=7)).compute()
    np.testing.assert_array_equal(filled.squeeze(), ndimage.binary_fill_holes(mask.squeeze()))


@pytest.mark.parametrize("model", ["msnburr", "fssn", "gmm", "ggmm"])
@pytest.mark.parametrize("masked", [False, True])
def test_lazy_results_equal_those_in_memory(model, masked):
    image = head().image * np.random.default_rng(0).uniform(0.99, 1.01, head().image.shape)
    image[18:23, 14:19, 20:24], image[20, 30, 20:23] = 0, (np.nan, np.inf, 1e6)
    options = {
        "model": model,
        "k": (3, 4),
        "spacing": head().spacing,
        "mask": head().labels > 1 if masked else None,
    }
    lazy, eager = (nenomimo.segment(x, **options) for x in (da.from_array(image, chunks=16), image))
    assert isinstance(lazy.labels, da.Array)
    np.testing.assert_array_equal(lazy.labels, eager.labels)
    np.testing.assert_array_equal(lazy.volumes, eager.volumes)
    np.testing.assert_array_equal(lazy.probabilities(), eager.probabilities())
    np.testing.assert_allclose(lazy.uncertainty(), eager.uncertainty(), atol=1e-6)
    np.testing.assert_array_equal(lazy.with_k(4).labels, eager.with_k(4).labels)


@pytest.mark.parametrize("skull", [False, True])
def test_zarr_with_and_without_a_skull(tmp_path, skull):
    image = head((84, 112, 92), skull=skull).image
    stored = zarr.create_array(tmp_path / "a.zarr", data=image, chunks=(32, 32, 32))
    lazy, eager = (nenomimo.segment(x, model="gmm", k=3) for x in (stored, image))
    assert lazy.stripped == skull
    np.testing.assert_array_equal(lazy.labels, eager.labels)


@pytest.mark.parametrize(("value", "words"), [(5, "same value"), (np.nan, "no finite")])
def test_nothing_to_segment(value, words):
    with pytest.raises(ValueError, match=words):
        nenomimo.segment(da.full((20, 20, 20), value, chunks=8), model="gmm")


def test_a_lazy_volume_and_its_mask_are_never_loaded_whole(monkeypatch):
    volume = head().volume
    turned = volume.affine[:, [2, 0, 1, 3]]
    inside = (head().labels > 0).transpose(2, 0, 1)
    grid = replace(volume.grid, oriented=True)
    mask = nenomimo.Volume(
        da.from_array(inside, 20), replace(grid, shape=inside.shape, affine=turned)
    )
    expected = nenomimo.segment(volume, mask=head().labels > 0, model="gmm", k=3).labels
    monkeypatch.setattr(limits, "MAX_VOXELS", 10_000)
    lazy = nenomimo.Volume(da.from_array(volume.data, 16), grid)
    labels = nenomimo.segment(lazy, mask=mask, model="gmm", k=3).labels
    np.testing.assert_array_equal(labels, expected)
