"""Outlines on real scans, beside simple peers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np
from common import Row, dice, parser, table
from prompts import Annotator, Case, body, box_for, lesions, tumour_slices, tumours
from scipy import ndimage
from skimage.filters import threshold_multiotsu, threshold_otsu

import nenomimo
from nenomimo.core.image.morphology import main_parts
from nenomimo.core.kernels.jit import Array

Scores = dict[str, float]
_MOST_PROMPTS = 20


def guided(annotator: Annotator, corrections: int) -> Scores:
    first, *later = islice(annotator.corrections(), 1 + corrections)
    return {"box, click": first} | ({f"{corrections} corrections": later[-1]} if later else {})


def structure(case: Case) -> Scores:
    annotator, truth = Annotator(case), case.truth
    return guided(annotator, 5) | {
        "one click": dice(annotator.mask(inside=[annotator.click]), truth),
        "one lasso": dice(annotator.lassos(1), truth),
        "three lassos": dice(annotator.lassos(3), truth),
        "box on a slice": dice(annotator.flat_box(), truth),
        "2D: box, click": next(Annotator(case.on_one_slice()).corrections()),
    }


def effort(case: Case) -> Scores:
    """Prompts, of which the box and the click are two, until the Dice is 0.9."""
    scores = enumerate(islice(Annotator(case).corrections(), _MOST_PROMPTS - 1), 2)
    count = next((count for count, score in scores if score >= 0.9), None)
    return {"prompts to 0.90": count or _MOST_PROMPTS, "share that get there": count is not None}


def lesion(case: Case) -> Scores:
    annotator = Annotator(case)
    mask = annotator.mask(inside=[annotator.click])
    return {"one click": dice(mask, case.truth), "floods": mask.sum() > 10 * case.truth.sum()}


def flair(case: Case) -> Scores:
    annotator, image = Annotator(case), case.images[0].data
    paper = nenomimo.segment(case.images[0], model="msnburr")
    brain = annotator.outliner.brain()
    bright = brain & (image > threshold_multiotsu(image[brain], 3)[-1])
    otsu = ndimage.binary_fill_holes(main_parts(ndimage.binary_opening(bright, iterations=2)))
    masks = {"Find": annotator.mask(), "the paper's rule": paper.labels == paper.k}
    masks |= {"multi-Otsu": otsu, "Otsu in the box": otsu_in_box(annotator)}
    return {name: dice(mask, case.truth) for name, mask in masks.items()} | guided(annotator, 3)


def otsu_in_box(annotator: Annotator) -> Array:
    case, click = annotator.case, annotator.click
    box, image, mask = box_for(case, case.truth), case.images[0].data, np.zeros_like(case.truth)
    mask[box] = image[box] > threshold_otsu(image[box][image[box] > 0])
    numbers, _ = ndimage.label(mask)
    return ndimage.binary_fill_holes(numbers == numbers[click] if mask[click] else main_parts(mask))


def contrasts(case: Case) -> Scores:
    annotator = Annotator(case)
    alone = dice(annotator.mask(inside=[annotator.click]), case.truth)
    return {"one click": alone} | guided(annotator, 5)


def enhancing(case: Case) -> Scores:
    annotator = Annotator(case)
    return guided(annotator, 0) | {"Otsu in the box": dice(otsu_in_box(annotator), case.truth)}


def report(title: str, cases: Iterable[Case], score: Callable[[Case], Scores]) -> None:
    """Each structure's mean, and the mean of those: over all cases, and over each part of them."""
    found = [(case.structure, case.held_out, score(case)) for case in cases]

    def means(parts: set[bool]) -> dict[str, Array]:
        rows = defaultdict(list)
        for name, held_out, scores in found:
            if held_out in parts:
                rows[name].append([*scores.values()])
        return {name: np.mean(values, axis=0) for name, values in rows.items()}

    each = means({False, True})
    rows: list[Row] = [(name, *values) for name, values in each.items() if len(each) > 1]
    for name, parts in (("mean", {False, True}), ("tuned on", {False}), ("held out", {True})):
        if part := means(parts):
            rows.append((name, *np.mean([*part.values()], axis=0)))
    rows.append(("lowest", *np.min([[*scores.values()] for *_, scores in found], axis=0)))
    table([f"{title}, {len(found)} cases", *found[0][2]], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", help="some of the tables, by their titles")
    given = arguments.parse_args()
    data = given.data
    for title, cases, score in (
        ("body", body(data), structure),
        ("effort", body(data), effort),
        ("lesions", lesions(data), lesion),
        ("contrasts", tumours(data, ["flair", "t1ce", "t2"]), contrasts),
        ("FLAIR", tumours(data, ["flair"]), flair),
        ("slices", tumour_slices(data), flair),
        ("enhancing", tumours(data, ["t1ce"], [4]), enhancing),
    ):
        if title in (given.only or [title]):
            report(title, cases, score)


if __name__ == "__main__":
    main()
