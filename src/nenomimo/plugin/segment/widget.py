"""The Segment dock."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import napari
import numpy as np
from magicgui import widgets
from napari.layers import Labels
from qtpy.QtWidgets import QFileDialog, QTabWidget

from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import FRAMES, Record
from nenomimo.core.tissue.result import Segmentation
from nenomimo.core.tissue.stacks import Stack
from nenomimo.core.work import Steps
from nenomimo.io.text import load_record, save_settings
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import SettingsForm, button, column, folded, row
from nenomimo.plugin.common.saving import ask_path, save_labels
from nenomimo.plugin.layers.labels import LABEL_STYLE, features_of, metadata_of, names_of
from nenomimo.plugin.segment import plot_panels
from nenomimo.plugin.segment.classes_panel import ClassesPanel
from nenomimo.plugin.segment.inputs import EACH_FRAME, EACH_SLICE, EXTENTS, VOLUME, Inputs, Job
from nenomimo.plugin.segment.maps import MAPS, Made, map_steps
from nenomimo.plugin.segment.preview import Preview


@dataclass
class Shown:
    """The latest result, and its layer."""

    job: Job
    result: Segmentation
    layer: Labels
    edited: bool = False

    def on_paint(self, _: Any) -> None:
        """Note that the layer has a history of undo, which new data would corrupt."""
        self.edited = True

    @property
    def untouched(self) -> bool:
        """Whether the layer holds nothing of the user's."""
        return not self.edited and names_of(self.layer) == self.result.names | self.job.names


class SegmentWidget(Dock):
    """Choose a scan and a model, get a Labels layer, and judge the fit."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self._shown: Shown | None = None
        self._loaded = Record()
        self.inputs, self.form = Inputs(self), SettingsForm()
        self.extent = widgets.ComboBox(
            choices=EXTENTS, label="run on", tooltip="The part of the scan to segment."
        )
        self.run_button = button("Run", "Segment into a new Labels layer.", self.run)
        self.labels_button = button(
            "Save labels...",
            "Save the Labels layer last selected, on its scan's grid.",
            lambda: save_labels(self, self.classes.layer),
        )
        self.preview = Preview(self, self.inputs, self.form)
        self.save_button = button(
            "Save settings...", "Keep them, for the command line too.", self.save_settings
        )
        self.load_button = button(
            "Load settings...", "From a file, or from saved labels.", self.load_settings
        )
        inputs, files = self.inputs, row(self.save_button, self.load_button)
        self._more = column(column(inputs.seeds, *self.form.rare), files, labels=False)
        self.add(
            column(inputs.image, inputs.contrasts.row, inputs.mask, self.extent, *self.form.common),
            folded("More settings", self._more),
            row(self.run_button, self.labels_button, self.preview.switch),
            self.preview.widget,
            *self.runner.widgets,
        )
        self._add_tabs()
        self.form.show_relevant()
        self._offer(None)

    def _add_tabs(self) -> None:
        self.plots = {
            "Fit": plot_panels.HistogramPanel(self.viewer),
            "K": plot_panels.SilhouettePanel(self.viewer, self.show_k),
            "Trace": plot_panels.ConvergencePanel(self.viewer),
        }
        self.classes = ClassesPanel(self)
        self.map_buttons = {
            name: button(name, kind.tooltip, partial(self.add_maps, name))
            for name, kind in MAPS.items()
        }
        self._maps = column(*self.map_buttons.values(), labels=False)
        self._maps.native.layout().addStretch()
        self.tabs = QTabWidget()
        for title, panel in (
            self.plots | {"Classes": self.classes, "Layers": self._maps.native}
        ).items():
            self.tabs.addTab(panel, title)
        for panel in self.plots.values():
            self.listen(self.viewer.events.theme, panel.refresh)
        self.add(self.tabs, stretch=True)

    @property
    def result(self) -> Segmentation | None:
        """The result that the figures show."""
        return self._shown.result if self._shown else None

    def shut_down(self) -> None:
        """Stop the preview too."""
        self.preview.switch.value = False
        self.classes.follow(None)
        super().shut_down()

    def run(self) -> None:
        """Start a segmentation with what the form says."""
        with self.explaining():
            job = self.inputs.job(self.form.settings, self.extent.value)
            if job.settings == self._loaded.settings and not job.names:
                job = replace(job, names=self._loaded.names)
            self.preview.switch.value = False
            self.runner.start(job.steps(), partial(self._show, job, time.perf_counter(), None))

    def show_k(self, k: int) -> None:
        """Show the labels for another K: in the same layer, unless the user has worked on it."""
        if (shown := self._shown) is None or k == shown.result.k:
            return

        def steps() -> Steps[tuple[Segmentation, Array]]:
            result = yield from shown.result.with_k_steps(k)
            made = shown.job.source.layer_data(shown.result.labels)
            if not np.array_equal(shown.layer.data, made):  # by a script, which paints nothing
                shown.edited = True
            return result, shown.job.source.layer_data(result.labels)

        self.runner.start(steps(), partial(self._show, shown.job, time.perf_counter(), shown))

    def add_maps(self, name: str) -> None:
        """Add one kind of optional layer."""

        def add(made: Made) -> None:
            for data, arguments in made:
                self.viewer.add_image(data, **arguments)
            self.runner.say("")

        if self._shown:
            self.runner.start(map_steps(name, self._shown.result, self._shown.job), add)

    def save_settings(self) -> None:
        """Ask for a file, and write the form to it, with the names of the classes."""
        with self.explaining():
            record = Record(self.form.settings, names_of(self.classes.layer))
            if self.extent.value in (EACH_SLICE, EACH_FRAME):
                record = replace(
                    record, each=self.inputs.job(self.form.settings, self.extent.value).record.each
                )
            if path := ask_path(self, "Save settings", "json"):
                save_settings(path, record)
                self.runner.say(f"Wrote {path}")

    def load_settings(self) -> None:
        """Ask for a file, and fill the form from it."""
        with self.explaining():
            if path := QFileDialog.getOpenFileName(self, "Load settings")[0]:
                record = load_record(path)
                self.form.settings = record.settings or self.form.settings
                self.extent.value = {None: VOLUME, FRAMES: EACH_FRAME}.get(record.each, EACH_SLICE)  # type: ignore[arg-type]
                self._loaded = replace(record, settings=self.form.settings)
                self.runner.say(f"Loaded {path}")

    def _show(
        self,
        job: Job,
        started: float,
        before: Shown | None,
        made: tuple[Segmentation | Stack, Array],
    ) -> None:
        result, data = made
        metadata = metadata_of(result.record)
        table = result.table if isinstance(result, Segmentation) else {"label": [*job.names]}
        features = features_of(table, result.record.names | job.names)
        if before and before.layer in self.viewer.layers and before.untouched:
            layer = before.layer
            layer.data, layer.features = data, features
            layer.metadata.update(metadata)
        else:  # so that no edit is ever written over
            name = f"{job.source.name} {job.settings.model}"
            arguments = job.source.layer_arguments(**metadata) | LABEL_STYLE
            layer = self.viewer.add_labels(data, name=name, features=features, **arguments)
        self._offer(Shown(job, result, layer) if isinstance(result, Segmentation) else None)
        what = f"{result.k} classes" if isinstance(result, Segmentation) else "Done"
        self.runner.say(
            " ".join([f"{what} in {time.perf_counter() - started:.1f} s.", *result.notes])
        )

    def _offer(self, shown: Shown | None) -> None:
        if self._shown:
            self._shown.layer.events.paint.disconnect(self._shown.on_paint)
        self._shown = shown
        if shown:
            shown.layer.events.paint.connect(shown.on_paint)
        for panel in self.plots.values():
            panel.show_result(self.result)
        for name, kind in MAPS.items():
            self.map_buttons[name].enabled = shown is not None and kind.offered(shown.result)
