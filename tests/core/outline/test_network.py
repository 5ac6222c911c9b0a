from importlib.resources import files

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from nenomimo.core.outline.evidence import INPUTS
from nenomimo.core.outline.network import network_for

WEIGHTS = files("nenomimo.core.outline") / "prior.npz"


def plain(arrays, x):
    """The network, written out with loops over taps in double precision."""

    def layer(name, x):
        weights, bias = (np.float64(arrays[f"{name}.{part}"]) for part in "wb")
        if weights.ndim == 2:
            return x @ weights + bias
        taps, stride = weights.shape[:3], [2 if n == 2 else 1 for n in weights.shape[:3]]
        shape = np.floor_divide(x.shape[:3], stride)
        wide = np.pad(x, [*((n // 3,) * 2 for n in taps), (0, 0)])
        for tap in np.ndindex(taps):
            part = wide[
                tuple(slice(t, t + n * s, s) for t, n, s in zip(tap, shape, stride, strict=True))
            ]
            bias = bias + part @ weights[tap]
        return np.maximum(bias, 0) + (x if taps[1] == 3 else 0)

    def chain(prefix, x):
        for index in range(4):
            x = layer(f"{prefix}.{index}", x) if f"{prefix}.{index}.w" in arrays else x
        return x

    skips = []
    while f"down.{len(skips)}.0.w" in arrays:
        skips.append(x := chain(f"down.{len(skips)}", x))
    summary = x.mean(axis=(0, 1, 2))
    x = x + layer("context", summary)
    for level in reversed(range(len(skips) - 1)):
        x = layer(f"narrow.{level}", x)
        x = ndimage.zoom(
            x, np.divide(skips[level].shape, x.shape), order=0, mode="nearest", grid_mode=True
        )
        x = chain(f"up.{level}", x + skips[level])
    hidden = np.maximum(layer("judge.0", np.append(summary, x.mean(axis=(0, 1, 2)))), 0)
    return np.moveaxis(layer("head", x), -1, 0), expit(layer("judge.2", hidden)[0])


@pytest.mark.parametrize(("name", "cells"), [("volume.", (32, 32, 32)), ("slice.", (1, 64, 64))])
def test_the_kernels_against_a_plain_version(name, cells):
    maps = np.random.default_rng(0).normal(size=(INPUTS, *cells)).astype(np.float32)
    with np.load(WEIGHTS, allow_pickle=False) as saved:
        arrays = {key.removeprefix(name): saved[key] for key in saved if key.startswith(name)}
    expected, found = plain(arrays, np.moveaxis(maps, 0, -1)), network_for(cells[0] == 1)(maps)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-3, atol=1e-3)
    assert found[1] == pytest.approx(expected[1], abs=1e-4)


def test_the_weights_are_small():
    assert len(WEIGHTS.read_bytes()) < 5e6
