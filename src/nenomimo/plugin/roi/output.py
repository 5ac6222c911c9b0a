"""Hand outlines and strokes over to the user's own layers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from magicgui import widgets
from napari.layers import Labels, Layer
from qtpy.QtCore import Qt

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, bounding_box, corner, union
from nenomimo.core.image.labels import label_sizes
from nenomimo.core.image.scheme import HIGHEST_LABEL, usual_entry
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.editing import Pen
from nenomimo.core.outline.roi import Roi
from nenomimo.io.schemes import colour_text
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import column, row
from nenomimo.plugin.common.source import Part, Source
from nenomimo.plugin.layers.labels import LABEL_STYLE, names_of, rewrite
from nenomimo.plugin.layers.legends import dress
from nenomimo.plugin.roi.session import Correction

ADD, SUBTRACT, REPLACE = MODES = ("add", "subtract", "replace")
_ALL = -1  # as a choice of what to paint over


class Target:
    """The Labels layer that is written to, the label, and what that may be painted over."""

    def __init__(self, dock: Dock) -> None:
        self._dock, self._desk, self._present = dock, dock.desk, set[int]()
        self._first = 0  # the scheme's first label
        self.layer = dock.layer_box("write to", "Where Accept writes.", Labels, "a new layer")
        self.label = widgets.SpinBox(min=1, max=HIGHEST_LABEL, tooltip="Keys 1 to 9 choose it.")
        self._name = widgets.Label()
        self._name.native.setTextFormat(Qt.TextFormat.PlainText)
        self._name.min_width = self._name.max_width = 105
        tooltip = "What Accept does with the outline. Correcting a label chooses replace."
        self.mode = widgets.ComboBox(choices=MODES, tooltip=tooltip)
        tooltip = "What may be painted over. A label may always go over those that it nests in."
        self.over = widgets.ComboBox(choices=self._over_choices, tooltip=tooltip)
        self.over.native.setSizeAdjustPolicy(self.layer.native.sizeAdjustPolicy())
        self.mode.max_width = 82
        rows = row(self.label, self._name), row(self.mode, self.over)
        rows[0].label, rows[1].label = "label", "on Accept"
        self.widget = column(self.layer, *rows)
        self.layer.changed.connect(self._on_layer)
        self.label.changed.connect(self._on_label)
        self.label.native.editingFinished.connect(dock.give_back_keys)
        for box in (self.mode, self.over):
            box.native.activated.connect(dock.give_back_keys)
        dock.listen(self._desk.scheme_changed, self._on_scheme)
        self.start_case()

    @property
    def pen(self) -> Pen:
        """As the fields stand."""
        over = self.over.value
        return Pen(self.label.value, None if over == _ALL else over, self._desk.scheme)

    def start_case(self) -> None:
        """Every case starts alike, so that the same keys give the same labels."""
        self._first, self.mode.value = next(iter(self._desk.scheme.names), 1), ADD
        self.choose(self._first)
        self._on_label()

    def choose(self, label: int) -> None:
        """The label to write."""
        with self._dock.keeping_focus():
            self.label.value = label

    def add_layer(self, source: Source) -> None:
        """Make an empty layer over a scan, and choose it."""
        arguments = source.layer_arguments() | {"name": f"{source.name} regions"} | LABEL_STYLE
        self.layer.value = self._dock.viewer.add_labels(
            np.zeros(source.shape, np.uint16), **arguments
        )

    def accept(self, roi: Roi, corrects: Correction | None, part: Part) -> str:
        """Write an outline, and say what was really written."""
        pen, mode, box = self.pen, self.mode.value, roi.cropped[0]
        if mode == SUBTRACT:
            return self.edit(part, box, lambda labels: pen.subtracted(labels, roi.mask[box]))
        if mode == ADD:
            return self.edit(part, box, lambda x: pen.added(x, roi.mask[box]), roi.mask[box])
        old = corrects or Correction(pen.label, pen.region(part.load()))
        box = union([box, bounding_box(old.mask)]) if old.mask.any() else box

        def replaced(labels: Array) -> Array:
            if old.label != pen.label:  # it gets another number too
                labels = replace(pen, label=old.label).subtracted(labels, old.mask[box])
            return pen.replaced(labels, old.mask[box], roi.mask[box])

        return self.edit(part, box, replaced, roi.mask[box])

    def edit(
        self, part: Part, box: Box, change: Callable[[Array], Array], wanted: Array | None = None
    ) -> str:
        """Change a box of the layer in one step of undo. `wanted` should end up in the label."""
        layer, pen, before = self.layer.value, self.pen, part.load()[box].copy()
        after = change(before)
        kept = 0 if wanted is None else np.count_nonzero(wanted & ~pen.region(after))
        if np.array_equal(before, after):
            if kept:
                raise InputError("All that is new has other labels: choose what to paint over.")
            return "That changes nothing."
        frame: Any = part.index[: -len(box)]
        rewrite(layer, after, (*frame, *corner(box).tolist()))
        if pen.label not in self._present:
            self._present.add(pen.label)
            self.over.reset_choices()

        def size(voxels: Any) -> str:
            ml = part.grid.voxel_ml
            return (
                f"{voxels:,} voxels"
                if ml is None
                else f"{voxels * ml:.{2 if voxels * ml > 0.1 else 4}f} mL"
            )

        had, has = pen.region(before), pen.region(after)
        gained = np.count_nonzero((before != pen.label) & (after == pen.label))
        lost = np.count_nonzero(had & ~has)
        changes = [f"gained {size(gained)}"] * bool(gained or not lost) + [
            f"lost {size(lost)}"
        ] * bool(lost)
        words = f"Label {pen.label} in '{layer.name}' {' and '.join(changes)}."
        return words + f" {size(kept)} kept their other labels." * bool(kept)

    def _names(self) -> dict[int, str]:
        return names_of(self.layer.value) | self._desk.scheme.names

    def _over_choices(self, _: Any) -> list[tuple[str, int]]:
        names = self._names()
        labels = sorted({*names, *self._present})[:100]
        own = [(f"over {label} {names.get(label, '')}".strip(), label) for label in labels]
        return [("over no label", 0), ("over all labels", _ALL), *own]

    def _on_layer(self) -> None:
        layer = self.layer.value
        small = layer is not None and isinstance(layer.data, np.ndarray)
        self._present = {*label_sizes(layer.data)} if small else set()
        if layer is not None:
            dress(layer, self._desk.scheme)
        self.over.reset_choices()
        self._on_label()

    def _on_scheme(self) -> None:
        self._on_layer()
        labels = [*self._desk.scheme.names]
        if self.label.value not in labels or labels[0] != self._first:
            self.start_case()

    def _on_label(self) -> None:
        label, layer = self.label.value, self.layer.value
        colour = self._desk.scheme.colours.get(label) or usual_entry(label).colour
        if layer is not None and label <= np.iinfo(layer.data.dtype).max:
            colour = tuple(np.ravel(layer.colormap.map(label)))
            with self._dock.keeping_focus():
                layer.selected_label = label
        self._name.value = self._names().get(label, "")
        self._name.native.setStyleSheet(
            f"border-left: 12px solid {colour_text(colour)}; padding: 2px"
        )


def split_image(image: Array, mask: Array, like: Layer) -> list[tuple[Array, dict[str, Any]]]:
    """The image inside and outside a region, which are the paper's ROI and non-ROI."""
    style = {"contrast_limits": like.contrast_limits, "colormap": like.colormap, "rgb": False}
    zero = np.zeros((), image.dtype)
    return [
        (np.where(mask, zero, image), style | {"name": f"{like.name} non-ROI"}),
        (np.where(mask, image, zero), style | {"name": f"{like.name} ROI"}),
    ]
