"""The slice in view, segmented again whenever a setting or the slice changes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QTimer

from nenomimo.core.kernels.jit import Array
from nenomimo.core.settings import SPECS
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import SettingsForm, column
from nenomimo.plugin.common.overlay import Overlay
from nenomimo.plugin.common.runner import Runner
from nenomimo.plugin.layers.geometry import overlaps
from nenomimo.plugin.layers.labels import LABEL_STYLE
from nenomimo.plugin.segment.inputs import SLICE, Inputs, Job

# The values that each slider steps through. The form takes any others.
_STOPS: dict[str, Any] = {
    "k": np.arange(2, 13),
    "weight": np.round(0.25 * 2 ** np.linspace(-4, 4, 33), 3),
    "beta": np.round(2 * 2 ** np.linspace(-4, 4, 33), 3),
    "smoothing": np.linspace(0, 4, 17),
}

_ITERATIONS = 48


class Preview:
    """One fit runs at a time, and of the requests made meanwhile only the newest follows it."""

    def __init__(self, dock: Dock, inputs: Inputs, form: SettingsForm) -> None:
        self._dock, self._inputs, self._form = dock, inputs, form
        self.overlay, self.runner = Overlay(dock.viewer), Runner(dock.runner.say)
        dock.destroyed.connect(self.runner.abandon)
        self._stale = False
        self._soon = QTimer(dock, singleShot=True, interval=0)  # one drag may change two fields
        self._soon.timeout.connect(self._start)
        self._drawn: Any = ...  # the part of the layer that holds labels
        tooltip = "Segment the slice in view as you change settings. Run keeps a result."
        self.switch = widgets.CheckBox(text="live preview", tooltip=tooltip)
        self.sliders = {name: self._slider(name) for name in _STOPS}
        self.widget = column(*self.sliders.values())
        self.switch.changed.connect(self.request)
        for field in (*form.fields.values(), inputs.image, inputs.contrasts, inputs.mask):
            field.changed.connect(self.request)
        for event in ("point", "order", "ndisplay"):
            dock.listen(getattr(dock.viewer.dims.events, event), self.request)
        dock.listen(dock.viewer.layers.events.removed, self._on_removal)
        self.request()

    @property
    def busy(self) -> bool:
        """Whether the preview is behind the form or the view."""
        return self._soon.isActive() or self.runner.busy

    def _slider(self, name: str) -> widgets.Slider:
        spec = SPECS[name]
        slider = widgets.Slider(
            max=len(_STOPS[name]) - 1, readout=False, label=spec.label, tooltip=spec.help
        )
        slider.changed.connect(self._setter(name))
        return slider

    def _setter(self, name: str) -> Callable[[int], None]:
        def set_field(index: int) -> None:
            value = _STOPS[name][index].item()
            self._form.fields[name].value = (value, value) if name == "k" else value

        return set_field

    def _on_removal(self, event: Any) -> None:
        if event.value is self.overlay.layer:
            self.switch.value = False

    def request(self, _: Any = None) -> None:
        """Bring the preview up to date, as soon as the fit under way has ended."""
        self.widget.visible = self.switch.value
        if not self.switch.value:
            self.runner.stop()
            self.overlay.close()
            return
        self._stale = True
        self._soon.start()

    def _start(self) -> None:
        if self.runner.busy or not self.switch.value:
            return
        self._stale = False
        with self._dock.explaining():
            settings = self._form.settings
            for name, slider in self.sliders.items():
                slider.visible = SPECS[name].applies(settings)
                with slider.changed.blocked():
                    slider.value = np.abs(_STOPS[name] - np.min(getattr(settings, name))).argmin()
            # One K, at the posterior's mode: a range or a sampler would take too long to drag.
            quick = replace(settings, k=(settings.k[0],) * 2, fit="em")
            if quick.definition.adaptive:
                quick = replace(quick, max_iterations=min(quick.max_iterations, _ITERATIONS))
            job = replace(self._inputs.job(quick, SLICE), seeds=None)
            self.runner.start(
                job.steps(), lambda made: self._show(job, made[1]), failed=self._failed, quiet=True
            )

    def _show(self, job: Job, data: Array) -> None:
        image, layer = self._inputs.image.value, self.overlay.layer
        if (
            not self._stale
            and image is not None
            and not (self.overlay.open and overlaps(layer, image))
        ):
            layer, self._drawn = self.overlay.add(job.source, name="preview", **LABEL_STYLE), ...
        if layer is not None and layer.data.shape == data.shape:
            layer.data[self._drawn] = 0
            self._drawn = job.source.region
            layer.data[self._drawn] = data[self._drawn]
            self.overlay.redraw()
        self._dock.runner.say(f"Preview with K = {job.settings.k[0]}.")
        if self._stale:
            self.request()

    def _failed(self) -> None:
        if self.overlay.layer is not None:
            self.overlay.layer.data[self._drawn] = 0
            self.overlay.redraw()
        if self._stale:
            self.request()
