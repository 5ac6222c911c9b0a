"""The two planes that napari's canvas does not show, linked to it by a crosshair."""

from collections.abc import Iterator
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer
from qtpy.QtCore import QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import QBoxLayout, QWidget

from nenomimo.core.kernels.jit import Array
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.desk.bearings import draw_bearings, letters
from nenomimo.plugin.desk.desk import Desk, Drag
from nenomimo.plugin.planes.pictures import picture_of, placement_of

_CHANGES = (
    "set_data",
    "visible",
    "opacity",
    "colormap",
    "contrast_limits",
    "gamma",
    "labels_update",
)
_NOTCH = 120  # of a mouse's wheel
Button = Qt.MouseButton


class Plane(QWidget):
    """One slice, upright. It is drawn without OpenGL, which keeps scrolling quick."""

    def __init__(self, desk: Desk, which: int) -> None:
        super().__init__()
        self._desk, self._which, self._turned = desk, which, 0
        self._drag: Drag | None = None
        self.zoom, self._middle = 1.0, np.zeros(3)
        self.setMinimumSize(120, 120)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip("Wheel: slices. Ctrl+wheel: zoom. Middle button: move the crosshair.")

    def sizeHint(self) -> QSize:
        """Of a head at about 1 mm a pixel."""
        return QSize(260, 230)

    @property
    def across(self) -> int:
        """Which of the last three axes it is cut across."""
        dims = self._desk.viewer.dims
        hidden = [axis for axis in range(3) if dims.ndim - 3 + axis not in dims.displayed]
        return [axis for axis in range(3) if axis != next(iter(hidden), 0)][self._which]

    def _view(self) -> tuple[Array, float] | None:
        """The world's point (3,) at the widget's middle, and the pixels in one of its units."""
        if (scan := self._desk.shown) is None or (placed := placement_of(scan)) is None:
            return None
        lengths = np.array(scan.level_shapes[0][-3:])
        fit = np.divide(
            (self.height(), self.width()), np.delete(np.abs(placed[1]) * lengths, self.across)
        )
        middle = placed[0] + placed[1] * (lengths - 1) / 2 if self.zoom == 1 else self._middle
        return middle, float(fit.min()) * self.zoom

    def pixel_at(self, point: Array, view: tuple[Array, float] | None = None) -> QPointF:
        """Where a point of the world (3,) is drawn."""
        middle, scale = view or self._view() or (np.zeros(3), 1.0)
        y, x = np.delete(point - middle, self.across) * scale
        return QPointF(x + self.width() / 2, y + self.height() / 2)

    def _place(self, event: Any) -> tuple[Array, Array]:
        """The mouse in the world, and on screen."""
        (middle, scale), at = self._view() or (np.zeros(3), 1.0), event.position()
        point, shown = np.array(self._desk.viewer.dims.point), np.delete([-3, -2, -1], self.across)
        pixel = np.array([at.y() - self.height() / 2, at.x() - self.width() / 2])
        point[shown] = middle[shown] + pixel / scale
        return point, pixel

    def paintEvent(self, _: Any) -> None:
        """Draw the visible layers from the topmost opaque one up."""
        desk, painter = self._desk, QPainter(self)
        painter.fillRect(self.rect(), Qt.GlobalColor.black)
        if view := self._view():
            point, layers = (
                np.array(desk.viewer.dims.point),
                [x for x in desk.viewer.layers if x.visible],
            )
            opaque = [
                n
                for n, x in enumerate(layers)
                if isinstance(x, Image) and x.opacity == 1 and x.blending != "additive"
            ]
            for layer in layers[max(opaque, default=0) :]:
                self._draw(painter, layer, point, view)
            axes = tuple(len(point) - 3 + axis for axis in range(3) if axis != self.across)
            draw_bearings(
                painter, self.rect(), letters(desk, axes), self.pixel_at(point[-3:], view)
            )
        painter.end()

    def _draw(
        self, painter: QPainter, layer: Layer, point: Array, view: tuple[Array, float]
    ) -> None:
        if (picture := picture_of(layer, point, self.across)) is None:
            return
        (rows, columns, _), (height, width) = picture.rgba.shape, picture.size * view[1]
        image = QImage(picture.rgba.data, columns, rows, 4 * columns, QImage.Format.Format_RGBA8888)
        corner = self.pixel_at(np.insert(picture.corner, self.across, 0), view)
        painter.save()
        painter.setOpacity(layer.opacity)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, isinstance(layer, Image))
        if layer.blending == "additive":
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Plus)
        painter.drawImage(QRectF(corner.x(), corner.y(), width, height), image)
        painter.restore()

    def wheelEvent(self, event: Any) -> None:
        """Step through the slices, or zoom in on the crosshair."""
        notches, self._turned = divmod(self._turned + event.angleDelta().y(), _NOTCH)
        dims, scan = self._desk.viewer.dims, self._desk.shown
        if not notches or scan is None or (placed := placement_of(scan)) is None:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom, self._middle = max(self.zoom * 1.25**notches, 1), np.array(dims.point[-3:])
            self.update()
        else:
            axis = dims.ndim - 3 + self.across
            dims.set_point(axis, dims.point[axis] - notches * abs(placed[1][self.across]))

    def mousePressEvent(self, event: Any) -> None:
        """Start a prompt or a stroke, or else move the crosshair."""
        if self._view() and event.button() != Button.MiddleButton:
            right = event.button() == Button.RightButton
            self._drag = self._desk.start_drag(*self._place(event), self.across, right)
        if self._drag is None:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        """Follow."""
        if self._drag is not None:
            self._drag.move(*self._place(event))
        elif self._view():
            point = self._place(event)[0]
            self._desk.viewer.dims.set_point(range(len(point)), point)

    def mouseReleaseEvent(self, event: Any) -> None:
        """Finish."""
        drag, self._drag = self._drag, None
        if drag is not None:
            drag.finish(*self._place(event))


class PlanesWidget(Dock):
    """Side by side, or one above the other, as the dock's shape suits."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.planes, holder = [Plane(self.desk, which) for which in (0, 1)], QWidget()
        self._box = QBoxLayout(QBoxLayout.Direction.TopToBottom, holder)
        self._box.setContentsMargins(0, 0, 0, 0)
        for plane in self.planes:
            self._box.addWidget(plane)
        self.add(holder, stretch=True)
        self.setMinimumSize(150, 150)
        dims, layers = self.viewer.dims, self.viewer.layers
        for event in (
            dims.events.point,
            dims.events.order,
            layers.events.removed,
            layers.events.reordered,
        ):
            self.listen(event, self._redraw)
        self.listen(layers.events.inserted, self._on_inserted)
        self.listen(self.desk.case_changed, self._on_case)
        for layer in layers:
            self._watch(layer)
        self.viewer.mouse_drag_callbacks.append(self._on_click)
        self.desk.crosshairs = True
        self.bearings.refresh()

    def shut_down(self) -> None:
        """Take the crosshair away."""
        if self._on_click in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._on_click)
        for layer in self.viewer.layers:
            for name in {*_CHANGES} & {*layer.events}:
                getattr(layer.events, name).disconnect(self._redraw)
        self.desk.crosshairs = False
        self.bearings.refresh()
        super().shut_down()

    def resizeEvent(self, event: Any) -> None:
        """Choose the arrangement."""
        wide, ways = self.width() > self.height(), QBoxLayout.Direction
        self._box.setDirection(ways.LeftToRight if wide else ways.TopToBottom)
        super().resizeEvent(event)

    def _on_inserted(self, event: Any) -> None:
        self._watch(event.value)
        self._redraw()

    def _watch(self, layer: Layer) -> None:
        for name in {*_CHANGES} & {*layer.events}:
            getattr(layer.events, name).connect(self._redraw)

    def _on_case(self) -> None:
        for plane in self.planes:
            plane.zoom = 1.0

    def _redraw(self, _: Any = None) -> None:
        for plane in self.planes:
            plane.update()

    def _on_click(self, viewer: Any, event: Any) -> Iterator[None]:
        """In napari's canvas, a click that is not for painting moves the crosshair."""
        active, pressed, point = viewer.layers.selection.active, np.array(event.pos), event.position
        free = event.button == 3 or active is None or active.mouse_pan
        yield
        while event.type == "mouse_move":
            yield
        if free and viewer.dims.ndisplay == 2 and np.abs(event.pos - pressed).max() <= 4:
            viewer.dims.set_point(range(len(point)), point)
