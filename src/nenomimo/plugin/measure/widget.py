"""A table of measurements that follows the labels as they are drawn."""

from dataclasses import replace
from functools import partial
from typing import Any

import napari
import numpy as np
from magicgui import widgets
from napari.layers import Labels
from qtpy.QtCore import QTimer

from nenomimo.core.errors import InputError
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.measure.measurement import measure
from nenomimo.core.measure.visits import compare_visits
from nenomimo.core.work import Progress, Steps
from nenomimo.io.text import write_table
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import column, regions_box, row
from nenomimo.plugin.common.saving import ask_path
from nenomimo.plugin.common.source import Part, Source
from nenomimo.plugin.common.tables import Table
from nenomimo.plugin.layers.geometry import same_grid
from nenomimo.plugin.layers.labels import record_of

Made = tuple[dict[str, list[Any]], Array, str]  # the table, each row's axes, and any notes

_PAUSE = 300  # ms after the last change
_TITLES = {
    **{"volume_ml": "mL", "long_axis_mm": "long", "short_axis_mm": "short"},
    **{"product_mm2": "product", "diameter_3d_mm": "3D"},
}


class MeasureWidget(Dock):
    """Clicking a row goes there, and draws its diameters."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.measured: dict[str, list[Any]] = {}
        self._axes = np.zeros((0, 2, 2, 3))  # as indices into the layer
        self.labels = self.layer_box("labels", "The labels to measure.", Labels, "none")
        self.regions = regions_box("each label")
        tooltip = "The labels of an earlier visit, to match lesions with."
        self.earlier = self.layer_box("since", tooltip, Labels, "no earlier visit")
        self.lesions = widgets.CheckBox(text="a row for each lesion")
        self.table = Table()
        self.table.cellClicked.connect(self.go_to)
        export = self.button("Export CSV...", "Save this table.", self.export)
        self.add(column(self.labels, self.regions, self.earlier), row(self.lesions, export))
        self.add(self.table, stretch=True)
        self.add(*self.runner.widgets)
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE, timeout=self._run_if_seen)
        for field in (self.labels, self.regions, self.earlier, self.lesions):
            field.changed.connect(self._on_choice)
        self.listen(self.desk.case_changed, self._on_case)
        self.listen(self.viewer.layers.events.inserted, self._on_case)
        self.listen(self.desk.edited, self._on_edit)
        self.setMinimumWidth(250)
        self._on_case()

    def shut_down(self) -> None:
        """Take the diameters away."""
        self._soon.stop()
        self._draw([])
        super().shut_down()

    def run(self) -> None:
        """Measure, in a worker."""
        self._soon.stop()
        with self.explaining():
            if (layer := self.labels.value) is None:
                raise InputError("There are no labels to measure yet.")
            if (earlier := self.earlier.value) is layer:
                raise InputError("Choose the labels of another visit.")
            (labels, scans), regions = self._inputs(layer), self.regions.value
            before = None if earlier is None else self._inputs(earlier)
            record, lesions = record_of(layer), self.lesions.value

            def steps() -> Steps[Made]:
                yield Progress("Measuring")
                volume = replace(labels.volume(), record=record)
                volume = replace(volume, data=volume.data.copy())  # the brush may be at work
                if before:
                    return _changes(before, (volume, scans), regions)
                found = measure(volume, [x.volume() for x in scans], lesions, regions=regions)
                return found.table, found.axes, " ".join(found.notes)

            self.runner.start(steps(), partial(self._show, labels), quiet=True)

    def go_to(self, row: int, _: int = 0) -> None:
        """Show the axial slice of a row's diameters."""
        layer, dims = self.labels.value, self.viewer.dims
        if layer is None or np.isnan(self._axes[row]).any():
            return
        if scans := self.desk.scans(case := self.desk.case_of(layer)):
            self.desk.show(
                self.desk.shown if case == self.desk.case and self.desk.shown else scans[0]
            )
        count = self._axes.shape[-1]
        voxels = np.pad(self._axes[row].reshape(4, count), ((0, 0), (layer.ndim - count, 0)))
        ends = np.array([*map(layer.data_to_world, voxels)])[:, -count:]
        dims.set_point(range(dims.ndim - count, dims.ndim), ends[:2].mean(axis=0))
        if count == 3 and "inferior" in layer.axis_labels and dims.ndisplay == 2:
            across = dims.ndim - layer.ndim + layer.axis_labels.index("inferior")
            if across in dims.displayed and min(layer.data.shape[-3:]) > 1:
                first = dims.ndim - 3
                dims.order = (*range(first), across, *sorted({*range(first, dims.ndim)} - {across}))
        lengths = [self.measured[name][row] for name in self.measured if "_axis_" in name]
        self._draw([*zip(ends.reshape(2, 2, -1), lengths, strict=False)])

    def export(self) -> None:
        """Ask for a file, and write the table to it."""
        with self.explaining():
            if self.runner.busy or self._soon.isActive() or not self.measured:
                raise InputError("The table is not ready yet.")
            if path := ask_path(self, "Export the measurements", "csv"):
                write_table(path, self.measured)
                self.runner.say(f"Wrote {path}")

    def _run_if_seen(self) -> None:
        self._soon.start() if self.visibleRegion().isEmpty() else self.run()

    def _inputs(self, layer: Labels) -> tuple[Part, list[Part]]:
        """A layer, and its case's scans that lie on its grid."""
        source, dims = Source.of(layer, self.viewer.dims), self.viewer.dims
        scans = [x for x in self.desk.scans(self.desk.case_of(layer)) if same_grid(x, layer)]
        return source.part(layer, layer, dims), [source.part(x, layer, dims) for x in scans]

    def _show(self, labels: Part, made: Made) -> None:
        (self.measured, places, notes), grid = made, labels.grid
        self._axes = (places - grid.affine[:3, 3]) @ np.linalg.pinv(grid.steps).T
        hidden = {name for name, cells in self.measured.items() if {*cells} <= {""}}
        hidden |= {"voxels"} if "volume_ml" in self.measured else set()
        shown = {_TITLES.get(k, k): v for k, v in self.measured.items() if k not in hidden}
        self.table.fill(shown)
        axial = "Long and short are axial, in mm. " * ("long_axis_mm" in self.measured)
        self.runner.say(f"{axial}{notes}" if len(places) else "There is nothing to measure yet.")

    def _draw(self, rulers: list[tuple[Array, float]]) -> None:
        self.bearings.rulers = rulers
        self.bearings.update()

    def _on_case(self, *_: Any) -> None:
        own = self.desk.layers(Labels, self.desk.case)
        if self.labels.value not in own:
            self.labels.value = next(iter(own), None)
            self._on_choice()

    def _on_choice(self, *_: Any) -> None:
        """The old rows are not these labels', so they go at once."""
        self.runner.stop()
        self.measured = {}
        self.table.fill({})
        self._on_edit(self.labels.value)

    def _on_edit(self, layer: Labels | None) -> None:
        if layer in (self.labels.value, self.earlier.value):
            self._draw([])
            self._soon.start()


def _changes(
    before: tuple[Part, list[Part]], after: tuple[Volume, list[Part]], regions: str
) -> Made:
    scans = (before[1][0].volume(), after[1][0].volume()) if before[1] and after[1] else None
    found = compare_visits(before[0].volume(), after[0], scans=scans, regions=regions or "whole")
    centres = np.transpose([found.table[f"centre_{axis}_mm"] for axis in "xyz"])
    return found.table, np.tile(centres.reshape(-1, 1, 1, 3), (2, 2, 1)), " ".join(found.notes)
