"""Changes to the chosen label that need no outline: the brush, filling, and clean-ups."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from magicgui import widgets

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import bounding_box, widened
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.editing import Pen, brushed, drawn_slices
from nenomimo.plugin.common.form import column, folded, row
from nenomimo.plugin.common.source import Part
from nenomimo.plugin.roi.canvas import Gesture
from nenomimo.plugin.roi.session import Prompts, Session

if TYPE_CHECKING:
    from nenomimo.plugin.roi.widget import RoiWidget

_ANY = 1e12  # intensity


class Tidying:
    """Each waits its turn behind the prompts, and is one step of undo."""

    def __init__(self, dock: RoiWidget) -> None:
        self._dock, self._target = dock, dock.target
        tooltip = "The brush's width, in mm."
        self.brush = widgets.FloatSpinBox(
            value=5, min=0, max=100, step=1, label="brush", tooltip=tooltip
        )
        self.brush.native.setDecimals(1)
        self.low, self.high = (widgets.FloatSpinBox(min=-_ANY, max=_ANY, step=10) for _ in range(2))
        for box in (self.brush, self.low, self.high):
            box.native.editingFinished.connect(dock.give_back_keys)
            box.min_width = 60
        ends = row(self.low, self.high)
        ends.label, ends.tooltip = "from, to", "Intensities of the scan in view."
        actions = {
            "Fill slices": (
                "Fill the label in between the slices that you painted.",
                self.fill_slices,
            ),
            "Fill holes": ("Add what the label encloses.", lambda: self._tidy(Pen.without_holes)),
            "Drop islands": ("Remove its small parts.", lambda: self._tidy(Pen.without_islands)),
            "Suggest": ("Set the range to the brighter of two classes in the label.", self.suggest),
            "Threshold": ("Keep the label only within that range.", self.threshold),
        }
        made = [dock.button(name, *action) for name, action in actions.items()]
        self._content = column(
            column(self.brush), row(*made[:3]), column(ends), row(*made[3:]), labels=False
        )
        self.section = folded("Brush and clean-up", self._content)

    def stroke(self, gesture: Gesture) -> None:
        """Paint, or erase with the right button."""
        width = self.brush.value

        def paint() -> str:
            pen, part = self._target.pen, self._dock.written_part()
            box, mask = brushed(gesture.path, gesture.across, width, part.grid)
            change = pen.subtracted if gesture.right_button else pen.added
            return self._target.edit(
                part, box, lambda x: change(x, mask), None if gesture.right_button else mask
            )

        self._dock.in_turn(paint)

    def fill_slices(self) -> None:
        """The painted slices are the outliner's lassos."""

        def start() -> None:
            pen, part = self._target.pen, self._dock.written_part()
            region = pen.region(part.load())
            axis, slices = drawn_slices(region)
            found: list[Array] = []

            def outline(session: Session, prompts: Prompts) -> Prompts:
                lassos = [(axis, at, region.take(at, axis)) for at in slices]
                mask = np.moveaxis(session.outliner.outline(lassos=lassos).mask, axis, 0)
                mask[: slices[0]] = mask[slices[-1] :] = False
                found.append(np.moveaxis(mask, 0, axis) | region)
                return prompts

            def write() -> str:
                box = bounding_box(found[0])
                return self._target.edit(
                    self._dock.written_part(),
                    box,
                    lambda x: pen.added(x, found[0][box] & ~pen.region(x)),
                )

            self._dock.ask("", outline, write)

        self._dock.in_turn(start)

    def suggest(self) -> None:
        """By two means."""
        with self._dock.explaining():
            values = self._dock.shown_part().load()[self._own(self._dock.written_part().load())]
            cut = float(values.mean())
            for _ in range(20 if np.ptp(values) else 0):
                cut = float(values[values < cut].mean() + values[values >= cut].mean()) / 2
            self.low.value, self.high.value = cut, float(np.ceil(values.max()))

    def threshold(self) -> None:
        """In the scan that is in view."""
        low, high = self.low.value, self.high.value
        with self._dock.explaining():
            if low >= high:
                raise InputError("Give a range of intensities first, or press Suggest.")
            image = self._dock.shown_part()
            self._tidy(
                lambda pen, labels, values: pen.thresholded(labels, values, low, high), image
            )

    def _own(self, labels: Array) -> Array:
        if not (region := self._target.pen.region(labels)).any():
            raise InputError(f"There is no label {self._target.label.value} yet.")
        return region

    def _tidy(self, change: Callable[..., Array], *images: Part) -> None:
        def write() -> str:
            pen, part = self._target.pen, self._dock.written_part()
            region = self._own(part.load())
            box = widened(bounding_box(region), 1, (1,) * region.ndim, region.shape)
            return self._target.edit(
                part, box, lambda x: change(pen, x, *(i.load()[box] for i in images))
            )

        self._dock.in_turn(write)
