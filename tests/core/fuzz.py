"""Run every model and the outliner on small, odd arrays. It prints how many gave a result."""

import sys
import warnings

import numpy as np

import nenomimo
from nenomimo.core.settings import MODELS

DTYPES = ["?", "i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", ">f4", "f8"]


def odd_array(rng, shape):
    dtype = np.dtype(rng.choice(DTYPES))
    values = rng.choice(
        [rng.normal(50, 20, shape), rng.integers(0, 4, shape), rng.standard_cauchy(shape)]
    )
    if dtype.kind == "f":
        values = values * rng.choice([1, 1e-30, 1e30, 1e300])
        values[rng.random(shape) < rng.choice([0, 0.1, 0.9])] = rng.choice([np.nan, np.inf])
    elif dtype.kind != "b" and rng.random() < 0.3:
        return rng.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.newbyteorder("="), True
        )
    with np.errstate(all="ignore"):
        return (values * (rng.random(shape) < rng.choice([1, 1, 0.5]))).astype(dtype)


def attempt(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 3, 5, 16, 17, 33], rng.integers(2, 4)))
    image, model = odd_array(rng, shape), [*MODELS, "adaptive", "roi"][seed % (len(MODELS) + 2)]
    options = {
        "mask": rng.random(shape) < 0.7 if rng.random() < 0.3 else None,
        "spacing": rng.choice([0.01, 1, 1, 7], len(shape)),
        "strip": rng.choice(["auto", "auto", "auto", "on"]),
    }
    if model in ("adaptive", "roi") and rng.random() < 0.3:
        image = [image, odd_array(rng, shape)]
    if model == "roi":
        prompts = [
            {},
            {"box": tuple(slice(n // 3, n) for n in shape)},
            {"inside": [rng.integers(0, shape)]},
        ]
        roi = nenomimo.extract_roi(image, **prompts[rng.integers(3)], **options)
        assert roi.mask.shape == shape
        assert roi.summary
        return
    low = int(rng.integers(2, 5))
    more = {"k": (low, low + int(rng.integers(3))), "sweeps": 20, "order": int(rng.integers(1, 4))}
    result = nenomimo.segment(
        image, model=model, bias=rng.choice(["auto", "auto", "on"]), **more, **options
    )
    assert result.labels.shape == shape
    assert 0 < result.labels.max() <= result.k
    np.testing.assert_allclose(result.probabilities().sum(axis=0), result.labels > 0, atol=1e-3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = 0
    for seed in range(int(sys.argv[1])):
        print("seed", seed, file=sys.stderr)
        try:
            attempt(seed)
            results += 1
        except nenomimo.InputError:
            pass
    print(results)
