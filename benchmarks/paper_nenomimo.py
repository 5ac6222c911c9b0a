"""The Nenomimo paper's experiments: noisy pictures, the choice of K, and tumour slices."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from common import Row, dice, parser, table, timed
from prompts import tumour_slices, tumours
from skimage import data as pictures
from skimage.filters import median, threshold_multiotsu
from skimage.util import random_noise

import nenomimo
from nenomimo.core.kernels.jit import Array

MODELS = ("gmm", "ggmm", "fssn", "msnburr")
NOISES = {
    "Gaussian": ("gaussian", "var", 0.01),
    "salt and pepper": ("s&p", "amount", 0.05),
    "speckle": ("speckle", "var", 0.04),
}
SEEDS = 5


def images() -> Iterator[tuple[str, Array, Array]]:
    """Clean images from 0 to 1, and their truth.

    A synthetic image is its own truth. A photograph's is model-labelled: multi-Otsu on the clean
    picture after a 5 x 5 median filter.
    """
    y, x = np.indices((256, 256))
    disc, bar = np.hypot(y - 100, x - 96) < 60, (abs(y - 190) < 30) & (abs(x - 160) < 70)
    yield "synthetic, 2", np.where(disc | bar, 0.7, 0.3), 1 + (disc | bar)
    yield "synthetic, 3", 0.2 + 0.3 * disc + 0.6 * bar, 1 + disc + 2 * bar
    for k, picture in ((2, pictures.coins()), (3, pictures.camera())):
        smooth = median(picture, np.ones((5, 5)))
        yield (
            f"natural, {k}",
            picture / 255,
            1 + np.digitize(smooth, threshold_multiotsu(smooth, k), True),
        )


def under_noise() -> Iterator[Row]:
    means = []
    for title, clean, truth in images():
        for name, (mode, key, amount) in NOISES.items():
            noisy = [
                np.rint(255 * random_noise(clean, mode, seed, **{key: amount}))
                for seed in range(SEEDS)
            ]
            options = {"k": int(truth.max()), "mask": truth > 0}
            means.append(
                [
                    np.mean(
                        [nenomimo.segment(x, model=m, **options).labels != truth for x in noisy]
                    )
                    for m in (*MODELS, "adaptive")
                ]
            )
            yield title, name, *means[-1]
    yield "mean", "", *np.mean(means, axis=0)


def samples(data: Path) -> Iterator[Array]:
    """The authors' published slice, and the FLAIR slice with most tumour in three volumes."""
    yield nenomimo.read(data / "paper/demo.jpg").data
    for case in islice(tumours(data, ["flair"]), 3):
        image = case.images[0].data[..., case.largest_slice]
        yield np.rint(image * (255 / image.max()))


def on_tumours(data: Path) -> Iterator[Row]:
    cases = [(case.images[0], case.truth) for case in tumour_slices(data)]
    for model in MODELS:
        rows = []
        for image, truth in cases:
            result, seconds = timed(
                lambda image=image, model=model: nenomimo.segment(image, model=model)
            )
            roi = result.labels == result.k
            rows.append((np.mean(roi != truth), dice(roi, truth), seconds))
        yield model, *np.mean(rows, axis=0)
    yield "an empty mask", np.mean([truth.mean() for _, truth in cases]), 0.0, ""


def main() -> None:
    data = parser(__doc__).parse_args().data
    table(["image, classes", "noise", *MODELS, "adaptive"], under_noise())
    fits = [
        (i + 1, m, nenomimo.segment(x, model=m))
        for i, x in enumerate(samples(data))
        for m in MODELS
    ]
    table(
        ["slice", "model", *range(3, 10)],
        (
            (i, m, *(f"**{s:.3f}**" if k == r.k else s for k, s in r.scores.items()))
            for i, m, r in fits
        ),
    )
    names = ("weight", "mode", "width", "skew")
    table(
        ["slice", "model", *names],
        (
            (i, m, *(", ".join(f"{v:.3g}" for v in r.parameters[n]) for n in names))
            for i, m, r in fits
            if r.posterior
        ),
    )
    table(["model", "misclassification ratio", "Dice", "seconds"], on_tumours(data))


if __name__ == "__main__":
    main()
