"""The Segment dock."""

import time

import napari
from magicgui import widgets
from napari.layers import Image, Labels

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.result import Segmentation
from nenomimo.core.segmentation import segment_steps
from nenomimo.core.work import Steps
from nenomimo.plugin.dock import Dock, button
from nenomimo.plugin.form import SettingsForm, column, folded
from nenomimo.plugin.labels import labels_arguments
from nenomimo.plugin.source import Source

VOLUME, SLICE = "the volume", "the slice in view"


class SegmentWidget(Dock):
    """Choose a scan and a model, and get a Labels layer."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        self.result: Segmentation | None = None
        self.image = self.layer_box("image", "The scan to segment.", Image)
        self.mask = self.layer_box(
            "mask",
            "Only its non-zero voxels are used. Without one, padding around the scan is left out.",
            Labels | Image,
            none="automatic",
        )
        self.extent = widgets.ComboBox(
            choices=(VOLUME, SLICE), label="run on", tooltip="The part of the scan to segment."
        )
        self.form = SettingsForm()
        self.run_button = button("Run", "Segment into a new Labels layer.", self.run)
        self._rare = column(*self.form.rare)
        self.add(
            column(self.image, self.mask, self.extent, *self.form.common),
            folded("More settings", self._rare),
            self.run_button,
            *self.runner.widgets,
        )
        self.form.show_relevant()

    def run(self) -> None:
        """Start a segmentation with what the form says."""
        with self.explaining():
            image, dims, settings = self.image.value, self.viewer.dims, self.form.settings
            if image is None:
                raise InputError("Open a scan first.")
            source = Source.of(image, dims, slice_only=self.extent.value == SLICE)
            scan = source.part(image, image, dims)
            mask = None if self.mask.value is None else source.part(self.mask.value, image, dims)
            started = time.perf_counter()

            def work() -> Steps[tuple[Segmentation, Array]]:
                inside = source.volume(mask) if mask else None
                result = yield from segment_steps(source.volume(scan), settings, mask=inside)
                return result, source.layer_data(result.labels)

            self.runner.start(work(), lambda made: self._show(source, started, *made))

    def _show(self, source: Source, started: float, result: Segmentation, data: Array) -> None:
        # Every run gets a layer of its own, so that no edit is ever written over.
        self.viewer.add_labels(data, **labels_arguments(result, source))
        self.result = result
        seconds = time.perf_counter() - started
        self.runner.say(" ".join([f"{result.k} classes in {seconds:.1f} s.", *result.notes]))
