"""Hand an outline over to the user's own layers."""

from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.regions import bounding_box, corner
from nenomimo.plugin.source import Part


def free_label(target: Labels | None) -> int:
    """The label after the highest in use."""
    return 1 if target is None or target.multiscale else int(target.data.max()) + 1


def write_region(target: Labels, part: Part, mask: Array, label: int) -> int:
    """Label a region's free voxels in one step of undo. Returns how many had another label."""
    data = target.data
    if (
        target.multiscale
        or hasattr(data, "dask")
        or not getattr(getattr(data, "flags", None), "writeable", True)
    ):
        raise InputError(f"'{target.name}' cannot be edited: choose another layer, or a new one.")
    if label > np.iinfo(data.dtype).max:
        raise InputError(f"'{target.name}' holds {data.dtype}, which has no label {label}.")
    box, frame = bounding_box(mask), part.index[: -mask.ndim]
    present = np.asarray(data[(*frame, *box)])
    points = np.argwhere(mask[box] & (present == 0)) + corner(box)
    taken = np.count_nonzero(mask[box] & (present != 0) & (present != label))
    if len(points) == 0:
        raise InputError(f"All of the outline has labels in '{target.name}': choose another layer.")
    with target.block_history():
        target.data_setitem((*(np.full(len(points), at) for at in frame), *points.T), label)
    return int(taken)


def split_image(image: Array, mask: Array, like: Layer) -> list[tuple[Array, dict[str, Any]]]:
    """The image inside and outside a region, which are the paper's ROI and non-ROI."""
    style = {"contrast_limits": like.contrast_limits, "colormap": like.colormap, "rgb": False}
    zero = np.zeros((), image.dtype)
    return [
        (np.where(mask, zero, image), style | {"name": f"{like.name} non-ROI"}),
        (np.where(mask, image, zero), style | {"name": f"{like.name} ROI"}),
    ]
