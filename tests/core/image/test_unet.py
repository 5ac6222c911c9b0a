from importlib.resources import files

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from nenomimo.core.image.unet import network_for

WEIGHTS = {"outline/prior.npz": (32, 64), "anatomy/brain.npz": (64, 128)}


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


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("file", WEIGHTS)
def test_the_kernels_against_a_plain_version(file, flat):
    side, name = WEIGHTS[file][flat], "slice." if flat else "volume."
    with np.load(files("nenomimo.core") / file, allow_pickle=False) as saved:
        arrays = {key.removeprefix(name): saved[key] for key in saved if key.startswith(name)}
    shape = arrays["down.0.0.w"].shape[3], 1 if flat else side, side, side
    maps = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    expected, found = plain(arrays, np.moveaxis(maps, 0, -1)), network_for(file, flat)(maps)
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-3, atol=1e-3)
    assert found[1] == pytest.approx(expected[1], abs=1e-4)


@pytest.mark.parametrize("file", WEIGHTS)
def test_the_weights_are_small(file):
    assert len((files("nenomimo.core") / file).read_bytes()) < 5e6
