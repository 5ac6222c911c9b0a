"""Seeded properties that hold for every model."""

import dask.array as da
import numpy as np
import pytest
from helpers import head

import nenomimo
from nenomimo.core.settings import MODELS

MADE = head((44, 100, 84), bias=0.2)
models = pytest.mark.parametrize("model", MODELS)


def labels(image, model, **options):
    return np.asarray(nenomimo.segment(image, model=model, k=3, **options).labels)


@models
def test_scaling_and_storage_change_nothing(model, tmp_path):
    image = MADE.image[22]
    frozen = np.asfortranarray(image).astype(">i2")
    frozen.flags.writeable = False
    np.save(tmp_path / "a.npy", image)
    variants = [
        image * 1e-6,
        image - 5000,
        (image - image.mean()) / image.std(),
        np.float32(1e4 + image / 1024),
        image.astype(np.float16),
        frozen,
        np.repeat(image, 2, axis=1)[:, ::2],
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        da.from_array(image, chunks=30),
        image[..., np.newaxis],
        image[np.newaxis, ..., np.newaxis],
    ]
    expected = labels(image, model)
    for variant in variants:
        np.testing.assert_array_equal(labels(variant, model).squeeze(), expected)


@models
@pytest.mark.parametrize("seed", range(2))
def test_labels_follow_flips_and_permutations(model, seed):
    rng = np.random.default_rng(seed)
    order, flips = rng.permutation(3), tuple(rng.choice(3, 2, replace=False))
    turn = lambda array: np.flip(array, flips).transpose(order)  # noqa: E731
    turned = labels(turn(MADE.image), model, spacing=np.take(MADE.spacing, order))
    np.testing.assert_array_equal(turned, turn(labels(MADE.volume, model)))


@models
def test_a_few_wild_voxels(model):
    image, spots = MADE.image.astype(np.float32), np.argwhere(MADE.brain)[::9001]
    for spot, value in zip(spots, [np.nan, np.inf, -np.inf, 2e4, 2e4, 2e4], strict=False):
        image[*spot] = value
    found = labels(image, model)
    assert found[*spots[:6].T].tolist() == [0, 0, 0, 3, 3, 3]
    assert np.mean((found != labels(MADE.image, model))[MADE.brain]) < 0.01


@models
@pytest.mark.parametrize("side", [6, 30])
def test_tissue_on_a_far_background(model, side):
    rng, image = np.random.default_rng(0), np.zeros((64, 64, 64))
    truth = np.broadcast_to(np.arange(side) * 3 // side, (side,) * 3)
    image[9 : 9 + side, 9 : 9 + side, 9 : 9 + side] = (
        770 + 30 * truth + rng.normal(0, 3, truth.shape)
    )
    found = labels(image, model)
    np.testing.assert_array_equal(found[image > 0], truth.ravel() + 1)
    assert not found[image == 0].any()
