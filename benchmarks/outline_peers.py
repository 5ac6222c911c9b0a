"""Outlines beside SAM 2.1 and a random walker, and brain masks beside deepbet.

SAM's weights are downloaded from Hugging Face on the first run.
"""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from anatomy import named, with_means
from common import Row, dice, parser, table, timed
from prompts import Annotator, Case, body, box_for
from roi import Scores, report
from scipy import ndimage
from skimage.segmentation import random_walker
from skimage.transform import resize

import nenomimo
from nenomimo.core.image.boxes import Box, corner, sides, widened, within
from nenomimo.core.kernels.jit import Array

_SAM = "facebook/sam2.1-hiera-tiny"
_MEAN, _DEVIATION = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 3, 1, 1))
_BETA = 30_000  # the best of five, on the first patient of each set
_WALKER_SIDE = 64  # voxels at most, beyond which it takes minutes


@cache
def _sam() -> Any:
    from transformers import Sam2Model

    return Sam2Model.from_pretrained(_SAM).eval()


def _windowed(image: Array) -> Array:
    low, high = np.percentile(image, (0.5, 99.5))
    return np.clip((image - low) / (high - low), 0, 1)


def sam(image: Array, box: Box, click: tuple[int, ...]) -> Array:
    """As its own processor prepares a picture, which would need torchvision."""
    import torch

    scale = np.divide(1024, image.shape)
    pixels = (resize(_windowed(image), (1024, 1024)) - _MEAN) / _DEVIATION
    corners = np.array([corner(box), corner(box) + sides(box)]) * scale
    given = {
        "pixel_values": pixels[np.newaxis],
        "input_boxes": corners[:, ::-1].reshape(1, 1, 4),
        "input_points": (np.add(click, 0.5) * scale)[::-1].reshape(1, 1, 1, 2),
    }
    tensors = {name: torch.from_numpy(np.array(x, np.float32)) for name, x in given.items()}
    with torch.no_grad():
        found = _sam()(**tensors, input_labels=torch.ones(1, 1, 1).int(), multimask_output=False)
    return resize(found.pred_masks[0, 0, 0].numpy(), image.shape) > 0


def walker(image: Array, spacing: tuple[float, ...], box: Box, click: tuple[int, ...]) -> Array:
    """What lies outside the box is background, and a ball around the click is the region."""
    crop = widened(box, 3, (1, 1, 1), image.shape)
    shape = tuple(np.minimum(sides(crop), _WALKER_SIDE).tolist())
    scale, inside = np.divide(shape, sides(crop)), np.zeros(sides(crop))
    inside[within(box, crop)] = 1
    seeds = np.pad(
        np.where(resize(inside, shape) > 0.5, 0, 1)[1:-1, 1:-1, 1:-1], 1, constant_values=1
    )
    steps, at = np.divide(spacing, scale), (click - corner(crop) + 0.5) * scale - 0.5
    apart = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - at) * steps, axis=-1)
    seeds[apart <= max(0.15 * np.multiply(sides(box), spacing).min(), apart.min())] = 2
    values = ndimage.gaussian_filter(resize(_windowed(image[crop]), shape), steps.min() / steps)
    chances = random_walker(
        values,
        seeds,
        beta=_BETA,
        tol=1e-5,
        spacing=steps / steps.min(),
        return_full_prob=True,
        prob_tol=1,
    )
    mask = np.zeros(image.shape, bool)
    mask[crop] = resize(chances[1], sides(crop)) > 0.5
    return mask


def beside(case: Case) -> Scores:
    scores: Scores = {}
    for kind, own in (("3D", case), ("2D", case.on_one_slice())):
        box, click, image = box_for(own, own.truth), Annotator(own).click, own.images[0]
        peer = (
            partial(walker, image.data, own.spacing) if kind == "3D" else partial(sam, image.data)
        )
        for name, work in (
            (kind, lambda i=image, b=box, c=click: nenomimo.extract_roi(i, box=b, inside=[c]).mask),
            ("random walker" if kind == "3D" else "SAM 2.1", partial(peer, box, click)),
        ):
            mask, seconds = timed(work)
            scores |= {name: dice(mask, own.truth), f"{name}, s": seconds}
    return scores


def heads(data: Path) -> Iterator[Row]:
    from deepbet import run_bet

    for index, folder in enumerate(sorted(data.glob("head/*/"))):
        path, truth = folder / "image.nii.gz", nenomimo.read(folder / "mask.nii.gz").data > 0
        ours, seconds = timed(lambda path=path: nenomimo.brain_mask(nenomimo.read(path)), 3)
        with tempfile.TemporaryDirectory() as name:
            out = f"{name}/mask.nii"
            _, slow = timed(partial(run_bet, [str(path)], mask_paths=[out], no_gpu=True))
            theirs = np.asarray(nibabel.load(out).dataobj) > 0
        yield named(folder, index), dice(ours, truth), dice(theirs, truth), seconds, slow


def main() -> None:
    data = parser(__doc__).parse_args().data
    beside(next(body(data)))  # load and compile
    report("body, box and click", body(data), beside)
    table(["head", "brain Dice", "deepbet's", "seconds", "deepbet's"], with_means([*heads(data)]))


if __name__ == "__main__":
    main()
