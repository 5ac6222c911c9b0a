"""Take a region from an existing segmentation."""

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import bounding_box, corner, holds, whole_box
from nenomimo.core.image.morphology import parts
from nenomimo.core.image.scheme import Scheme
from nenomimo.core.kernels.jit import Array


def picked(labels: Array, point: Array, scheme: Scheme | None, *, whole: bool) -> tuple[int, Array]:
    """The label at a point, and its voxels with any that nest in it: all, or the connected part."""
    if not holds(whole_box(labels.shape), point[np.newaxis])[0]:
        raise InputError("That point is outside the image.")
    if not (label := int(labels[*point])):
        raise InputError("There is no label at that point.")
    mask = np.isin(labels, scheme.within(label) if scheme else label)
    if not whole:
        box = bounding_box(mask)
        numbers, _ = parts(mask[box])
        mask[box] = numbers == numbers[*(point - corner(box))]
    return label, mask


def brightest_class(labels: Array, image: Array) -> Array:
    """The Nenomimo paper's region of interest: the class with the highest mean intensity."""
    counted = (labels != 0) & np.isfinite(image)
    if not counted.any():
        raise InputError("The segmentation has no labels.")
    values, classes = np.unique(labels[counted], return_inverse=True)
    return labels == values[(np.bincount(classes, image[counted]) / np.bincount(classes)).argmax()]
