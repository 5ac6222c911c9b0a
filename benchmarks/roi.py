"""Tumour outlines and brain masks on real scans, beside simple peers."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from common import Row, dice, parser, table, timed
from prompts import correction, first_prompts, slices, volumes
from scipy import ndimage
from skimage.filters import threshold_multiotsu, threshold_otsu

import nenomimo
from nenomimo.core.image.morphology import main_parts
from nenomimo.core.kernels.jit import Array

Images = list[nenomimo.Volume]
Method = Callable[[Images, Array], Array]


def find(images: Images, _: Array) -> Array:
    return nenomimo.extract_roi(images).mask


def guided(corrections: int) -> Method:
    """A box and a click, and then some corrections."""

    def method(images: Images, truth: Array) -> Array:
        outliner, (box, click) = nenomimo.Outliner(images), first_prompts(truth)
        marks = {True: [click], False: []}
        for _ in range(corrections + 1):
            mask = outliner.outline(box=box, inside=marks[True], outside=marks[False]).mask
            if fix := correction(mask, truth & usable(outliner, truth)):
                marks[fix[1]].append(fix[0])
        return mask

    return method


def usable(outliner: nenomimo.Outliner, truth: Array) -> Array:
    """The truth that can be clicked: a little of it lies in a stripped scan's padding."""
    clickable = truth.copy()
    clickable[truth] = outliner.usable(np.argwhere(truth))
    return clickable


def click_alone(images: Images, truth: Array) -> Array:
    return nenomimo.extract_roi(images, inside=[first_prompts(truth)[1]]).mask


def box_alone(images: Images, truth: Array) -> Array:
    return nenomimo.extract_roi(images, box=first_prompts(truth)[0]).mask


def papers_rule(images: Images, _: Array) -> Array:
    result = nenomimo.segment(images[0], model="msnburr")
    return result.labels == result.k


def multi_otsu(images: Images, _: Array) -> Array:
    image = images[0].data
    bright = image > threshold_multiotsu(image[image > 0], 3)[-1]
    return ndimage.binary_fill_holes(main_parts(ndimage.binary_opening(bright, iterations=2)))


def otsu_in_box(images: Images, truth: Array) -> Array:
    (box, click), image, mask = first_prompts(truth), images[0].data, np.zeros_like(truth)
    mask[box] = image[box] > threshold_otsu(image[box][image[box] > 0])
    numbers, _ = ndimage.label(mask)
    return ndimage.binary_fill_holes(numbers == numbers[click] if mask[click] else main_parts(mask))


def score(
    title: str, cases: Iterable[tuple[Images, Array]], methods: dict[str, Method]
) -> Iterator[Row]:
    """Rows of mean Dice, least Dice and mean misclassification ratio."""
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in methods}
    for images, labels in cases:
        for name, method in methods.items():
            mask = method(images, labels > 0)
            scores[name].append((dice(mask, labels > 0), np.mean(mask != (labels > 0))))
    for name, rows in scores.items():
        dices, ratios = np.transpose(rows)
        yield title, name, dices.mean(), dices.min(), f"{ratios.mean():.2%}"


def accuracy(data: Path) -> Iterator[Row]:
    unprompted = {"Find": find, "the paper's rule": papers_rule, "multi-Otsu": multi_otsu}
    prompted = {"box and click": guided(0), "Otsu in the box": otsu_in_box}
    yield from score("tumour3d, FLAIR", volumes(data, ["flair"]), unprompted | prompted)
    methods = {"one click": click_alone, "box and click": guided(0), "5 corrections": guided(5)}
    yield from score("tumour3d, three contrasts", volumes(data, ["flair", "t1ce", "t2"]), methods)
    methods = unprompted | prompted | {"3 corrections": guided(3)}
    yield from score("tumour2d, FLAIR", slices(data), methods)
    cases = ((images, seg == 4) for images, seg in volumes(data, ["t1ce"]) if (seg == 4).any())
    yield from score("enhancing, t1ce", cases, {"box": box_alone, "Otsu in the box": otsu_in_box})


def heads(data: Path) -> Iterator[Row]:
    for case in sorted(path.parent for path in data.glob("head/*/mask.nii.gz")):
        image = nenomimo.read(case / "image.nii.gz")
        mask, seconds = timed(lambda image=image: nenomimo.brain_mask(image), 3)
        yield case.name, dice(mask, nenomimo.read(case / "mask.nii.gz").data > 0), seconds


def main() -> None:
    data = parser(__doc__).parse_args().data
    table(["scans", "method", "mean Dice", "worst Dice", "misclassified"], accuracy(data))
    table(["head", "Dice of the brain mask", "seconds"], heads(data))


if __name__ == "__main__":
    main()
