"""Hand an outline over to the user's own layers."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.regions import bounding_box, corner
from nenomimo.plugin.labels import relabel
from nenomimo.plugin.source import Part


def free_label(target: Labels | None) -> int:
    """The label after the highest in use."""
    return 1 if target is None or target.multiscale else int(target.data.max()) + 1


def write_region(target: Labels, part: Part, mask: Array, label: int) -> int:
    """Label a region's free voxels in one step of undo. Returns how many had another label."""
    box = bounding_box(mask)
    present, mask = part.load()[box], mask[box]
    free = mask & (present == 0)
    if not free.any():
        raise InputError(f"All of the outline has labels in '{target.name}': choose another layer.")
    taken = np.count_nonzero(present[mask & ~free] != label)
    relabel(target, free, label, (*part.index[: -mask.ndim], *corner(box)))
    return int(taken)


def split_image(image: Array, mask: Array, like: Layer) -> list[tuple[Array, dict[str, Any]]]:
    """The image inside and outside a region, which are the paper's ROI and non-ROI."""
    style = {"contrast_limits": like.contrast_limits, "colormap": like.colormap, "rgb": False}
    zero = np.zeros((), image.dtype)
    return [
        (np.where(mask, zero, image), style | {"name": f"{like.name} non-ROI"}),
        (np.where(mask, image, zero), style | {"name": f"{like.name} ROI"}),
    ]
