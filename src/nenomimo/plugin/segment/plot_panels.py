"""A result's figures, in napari's theme."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from magicgui import widgets
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from nenomimo.core.tissue.result import Segmentation
from nenomimo.figures import plots


class PlotPanel(QWidget):
    """A figure and a line of words. It is drawn only while it can be seen."""

    def __init__(self, viewer: napari.Viewer) -> None:
        from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg  # after qtpy picks a Qt

        super().__init__()
        self._viewer, self._stale = viewer, True
        self.result: Segmentation | None = None
        self.canvas = FigureCanvasQTAgg(Figure(figsize=(3, 1.8)))
        self.canvas.setMinimumHeight(160)
        self.canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.axes = self.canvas.figure.add_subplot()
        self.canvas.mpl_connect("resize_event", self._keep_margins)
        self.words = QLabel()
        self.words.setTextFormat(Qt.TextFormat.PlainText)
        self.words.setWordWrap(True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(self.canvas, 1)
        layout.addWidget(self.words)
        self._timer = QTimer(self, singleShot=True, interval=20)  # let the labels appear first
        self._timer.timeout.connect(self._draw)

    def show_result(self, result: Segmentation | None) -> None:
        """Follow another result, or none."""
        self.result = result
        self.refresh()

    def refresh(self, _: Any = None) -> None:
        """Draw again, when next seen."""
        self._stale = True
        self._timer.start()

    def showEvent(self, event: Any) -> None:
        """Catch up."""
        super().showEvent(event)
        self._draw()

    def plot(self, result: Segmentation, ink: str) -> str:
        """Draw on `axes`, and return the words to go with it."""
        raise NotImplementedError

    def _keep_margins(self, _: Any) -> None:
        """Room for the labels, in inches. A layout engine would slow every drawing."""
        width, height = np.maximum(self.canvas.figure.get_size_inches(), 1)
        self.canvas.figure.subplots_adjust(0.6 / width, 0.42 / height, 0.97, 0.97)

    def _draw(self) -> None:
        if not (self._stale and self.isVisible()):
            return
        theme, self._stale = get_theme(self._viewer.theme), False
        self.canvas.figure.set_facecolor(theme.background.as_hex())
        self.axes.clear()
        self.axes.set_visible(self.result is not None)
        words = self.result and self.plot(self.result, theme.text.as_hex())
        self.words.setText(words or "Run on a volume or a slice to see its fit.")
        self.canvas.draw_idle()


class HistogramPanel(PlotPanel):
    """How well the classes fit the intensities."""

    def plot(self, result: Segmentation, ink: str) -> str:
        """The histogram."""
        plots.draw_histogram(self.axes, result, ink)
        noise = "" if result.noise is None else f" The noise, {result.noise:.3g}, is removed."
        return f"Each class, and their sum (dashed).{noise}"


class SilhouettePanel(PlotPanel):
    """The choice of K."""

    def __init__(self, viewer: napari.Viewer, choose: Callable[[int], object]) -> None:
        super().__init__(viewer)
        self._choose = choose
        self.canvas.mpl_connect("button_press_event", self._on_click)

    def plot(self, result: Segmentation, ink: str) -> str:
        """The scores."""
        plots.draw_silhouettes(self.axes, result, ink)
        return "Click a K to see its labels. Those in the band are near ties."

    def _on_click(self, event: Any) -> None:
        if self.result and event.xdata is not None and round(event.xdata) in self.result.scores:
            self._choose(round(event.xdata))


class ConvergencePanel(PlotPanel):
    """Whether the fit can be trusted."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__(viewer)
        self.parameter = widgets.ComboBox(
            choices=lambda _: [*self.result.posterior] if self.result else []
        )
        self.parameter.changed.connect(self.refresh)
        self.layout().insertWidget(0, self.parameter.native)
        self.parameter.native.hide()

    def show_result(self, result: Segmentation | None) -> None:
        """Offer the parameters that were sampled."""
        super().show_result(result)
        self.parameter.reset_choices()
        self.parameter.native.setVisible(bool(self.parameter.choices))

    def plot(self, result: Segmentation, ink: str) -> str:
        """Traces, or the likelihood."""
        plots.draw_convergence(self.axes, result, ink, self.parameter.value or "mode")
        return result.convergence
