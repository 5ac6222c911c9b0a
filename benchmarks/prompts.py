"""The tumour cases, and a simulated annotator."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

import nenomimo
from nenomimo.core.image.boxes import Box, bounding_box, widened
from nenomimo.core.image.morphology import main_parts
from nenomimo.core.kernels.jit import Array

Point = tuple[int, ...]


def volumes(data: Path, contrasts: Sequence[str]) -> Iterator[tuple[list[nenomimo.Volume], Array]]:
    """The contrasts and the labels of each patient."""
    for case in sorted(path.parent for path in data.glob("tumour3d/*/seg.nii.gz")):
        images = [nenomimo.read(case / f"{name}.nii.gz") for name in contrasts]
        yield images, nenomimo.read(case / "seg.nii.gz").data


def slices(data: Path) -> Iterator[tuple[list[nenomimo.Volume], Array]]:
    """The FLAIR channel and the labels of each slice."""
    for path in sorted(data.glob("tumour2d/*_mask.tif")):
        image = nenomimo.read(str(path).replace("_mask", ""), channel=1)
        yield [image], nenomimo.read(path).data


def deepest(mask: Array) -> Point:
    """The voxel that lies furthest inside the largest part of a mask."""
    part = main_parts(mask)
    box = bounding_box(part)
    depths = ndimage.distance_transform_edt(np.pad(part[box], 1))
    at = np.unravel_index(depths.argmax(), depths.shape)
    return tuple(int(i) - 1 + side.start for i, side in zip(at, box, strict=True))


def first_prompts(truth: Array, margin: int = 3) -> tuple[Box, Point]:
    """The box of the largest part, with a margin in voxels, and a click in its depth."""
    box = widened(bounding_box(main_parts(truth)), margin, (1,) * truth.ndim, truth.shape)
    return box, deepest(truth)


def correction(mask: Array, truth: Array) -> tuple[Point, bool] | None:
    """A click in the largest connected error, and whether it says 'inside'."""
    errors = [main_parts(truth & ~mask), main_parts(mask & ~truth)]
    missed = bool(errors[0].sum() >= errors[1].sum())
    return (deepest(errors[not missed]), missed) if errors[not missed].any() else None
