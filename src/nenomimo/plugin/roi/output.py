"""Hand an outline over to the user's own layers."""

from typing import Any

import numpy as np
from magicgui import widgets
from napari.layers import Labels, Layer

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import bounding_box, corner
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.roi import Roi
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.source import Part, Source
from nenomimo.plugin.layers.labels import relabel


class Target:
    """The Labels layer, and the label in it, that an accepted outline goes to."""

    def __init__(self, dock: Dock) -> None:
        self._viewer = dock.viewer
        self.layer = dock.layer_box("write to", "Where Accept writes.", Labels, "a new layer")
        self.label = widgets.SpinBox(min=1, max=2**16 - 1, label="as label", tooltip="Its number.")
        self.layer.changed.connect(self._next_label)

    def add_layer(self, source: Source) -> None:
        """Make an empty layer over a scan, and choose it."""
        label, data = self.label.value, np.zeros(source.shape, np.uint16)
        arguments = source.layer_arguments() | {"name": f"{source.name} regions"}
        self.layer.value = self._viewer.add_labels(data, **arguments)
        self.label.value = label

    def write(self, roi: Roi, part: Part) -> str:
        """Label a region's free voxels in one step of undo, and say what was done."""
        layer, label, box = self.layer.value, self.label.value, bounding_box(roi.mask)
        present, mask = part.load()[box], roi.mask[box]
        free = mask & (present == 0)
        if not free.any():
            raise InputError(f"All of the outline has labels in '{layer.name}': choose another.")
        taken = np.count_nonzero(present[mask & ~free] != label)
        relabel(layer, free, label, (*part.index[: -mask.ndim], *corner(box)))
        self._next_label()
        kept = f" {taken:,} voxels kept their other labels." if taken else ""
        return f"Label {label} is in '{layer.name}': {roi.summary}{kept}"

    def _next_label(self) -> None:
        layer = self.layer.value
        highest = 0 if layer is None or layer.multiscale else int(layer.data.max())
        self.label.value = min(highest + 1, self.label.max)


def split_image(image: Array, mask: Array, like: Layer) -> list[tuple[Array, dict[str, Any]]]:
    """The image inside and outside a region, which are the paper's ROI and non-ROI."""
    style = {"contrast_limits": like.contrast_limits, "colormap": like.colormap, "rgb": False}
    zero = np.zeros((), image.dtype)
    return [
        (np.where(mask, zero, image), style | {"name": f"{like.name} non-ROI"}),
        (np.where(mask, image, zero), style | {"name": f"{like.name} ROI"}),
    ]
