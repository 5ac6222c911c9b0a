import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import head, stripes
from scipy import ndimage

import nenomimo
from nenomimo.core.image.morphology import fill_holes
from nenomimo.core.settings import MODELS


@pytest.mark.parametrize("model", MODELS)
def test_every_model_finds_the_tissues(model):
    brain = head((100, 134, 110), noise=0.05)
    result = nenomimo.segment(brain.volume, model=model, k=3)
    assert result.labels.dtype == np.uint8
    np.testing.assert_array_equal(result.labels > 0, brain.brain)
    assert nenomimo.compare(result.labels, brain.labels).mean_dice > 0.85
    assert (np.diff(ndimage.mean(brain.image, result.labels, [1, 2, 3])) > 0).all()
    assert result.volumes.sum() == pytest.approx(brain.brain.sum() * np.prod(brain.spacing) / 1000)
    probabilities = result.probabilities()
    np.testing.assert_allclose(probabilities.sum(axis=0), brain.brain, atol=1e-5)
    assert ((probabilities.argmax(axis=0) + 1) == result.labels)[brain.brain].mean() > 0.999


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("k", [3, 5])
def test_the_silhouette_finds_the_number_of_classes(model, k):
    truth = np.broadcast_to(1 + np.arange(60) * k // 60, (50, 60))
    result = nenomimo.segment(np.random.default_rng(k).normal(truth, 0.07), model=model, k=(2, 6))
    assert result.k == k
    assert list(result.scores) == [2, 3, 4, 5, 6]
    np.testing.assert_array_equal(result.labels, truth)


def test_labels_do_not_depend_on_the_number_of_threads():
    script = (
        "import hashlib, nenomimo\n"
        "image = nenomimo.phantom((70, 90, 80), noise=0.07).image\n"
        f"for model in {list(MODELS)}:\n"
        "    result = nenomimo.segment(image, model=model, k=(3, 4), sweeps=40)\n"
        "    print(hashlib.sha1(result.labels).hexdigest(), result.parameters['mode'].tolist())"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"NUMBA_NUM_THREADS": n, "OPENBLAS_NUM_THREADS": n},
        )
        for n in "13"
    ]
    assert outputs[0] == outputs[1]


def test_the_core_loads_no_viewer_or_file_library():
    script = (
        "import importlib, pkgutil, sys, nenomimo.core as core\n"
        "for module in pkgutil.walk_packages(core.__path__, 'nenomimo.core.'):\n"
        "    importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numba" in loaded
    assert not loaded & {
        "napari",
        "qtpy",
        "PyQt6",
        "nibabel",
        "tifffile",
        "imageio",
        "matplotlib",
        "dask",
    }


def test_closing_the_steps_stops_a_long_fit():
    steps = nenomimo.segment_steps(head().image, nenomimo.Settings(model="msnburr", sweeps=100_000))
    while next(steps).fraction == 0:
        pass
    steps.close()
    assert nenomimo.segment(head().image, model="gmm", k=3).k == 3  # the pool is free again


@pytest.mark.parametrize("padding", [0, -1024, 100, 5000])
def test_padding_of_any_value_is_left_out(padding):
    image, truth = stripes()
    image[[0, -1]] += 0.5  # the rim differs from the padding, while the tissue within may not
    image[:, [0, -1]] += 0.25
    labels = nenomimo.segment(np.pad(image, 5, constant_values=padding), model="gmm", k=3).labels
    np.testing.assert_array_equal(labels, np.pad(truth, 5))


@pytest.mark.parametrize("shape", [(1, 20, 31), (7, 9, 12), (2, 5, 40)])
def test_fill_holes_matches_scipy(shape):
    for seed in range(10):
        mask = np.random.default_rng(seed).random(shape) < (0.45 if shape[0] == 1 else 0.7)
        expected = ndimage.binary_fill_holes(mask.squeeze())
        np.testing.assert_array_equal(fill_holes(mask).squeeze(), expected)


def test_a_drawing_keeps_its_background_as_a_class():
    image = np.pad(np.full((8, 8), 255), 6)
    np.testing.assert_array_equal(nenomimo.segment(image, k=2).labels, 1 + (image > 0))


def test_saturation_does_not_swallow_a_class():
    image, truth = stripes((120, 120), noise=12)
    labels = nenomimo.segment(np.minimum(image, 160), model="gmm", k=3).labels
    assert (labels != truth).mean() < 0.04


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.full((9, 9), 7), {}, "same value"),
        (np.zeros((9, 9, 9)), {}, "same value"),
        (np.full((9, 9), np.nan), {}, "no finite"),
        (np.zeros((0, 9)), {}, "no voxels"),
        (np.arange(9.0), {}, "2D or 3D"),
        (np.ones((4, 4, 4, 4)), {}, "time series"),
        (np.ones((4, 4), complex), {}, "real numbers"),
        (np.eye(9), {"k": 3}, "only 2 distinct"),
        (stripes()[0], {"mask": np.ones((4, 4))}, "4 x 4 against 30 x 36"),
        (stripes()[0], {"mask": np.zeros((30, 36))}, "inside the mask"),
        (stripes()[0], {"spacing": (1, 0)}, "above zero"),
        (stripes()[0], {"spacing": (1, 1, 1)}, "2 numbers"),
        (stripes()[0], {"k": (5, 3)}, "reversed"),
        (stripes()[0], {"k": 2.5}, "whole number"),
        (stripes()[0], {"weight": 0}, "weight must be"),
        (stripes()[0], {"beta": np.nan}, "beta must be"),
        (stripes()[0], {"model": "unet"}, "one of"),
        (stripes()[0], {"model": "scmm", "fit": "gibbs"}, "EM only"),
        (stripes()[0], {"wieght": 1}, "not a setting"),
        ([stripes()[0]] * 2, {"model": "fssn"}, "one contrast"),
    ],
)
def test_bad_input_is_named(image, options, words):
    with pytest.raises(ValueError, match=words):
        nenomimo.segment(image, **options)
