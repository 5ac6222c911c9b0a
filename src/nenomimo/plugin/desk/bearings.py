"""The case's name, the patient's directions, the crosshair and any diameters, over a slice."""

from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QEvent, QLineF, QObject, QPointF, QRect, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QWidget

from nenomimo.core.kernels.jit import Array
from nenomimo.plugin.desk.desk import Desk

_ENDS = {"inferior": "SI", "posterior": "AP", "left": "RL"}  # where an axis starts and stops
_GAP = 7  # pixels that the crosshair leaves free around its point
_INK, _HAIR = QColor("#ffd866"), QColor(90, 200, 255, 130)
_RULER = QColor("#ff5fd2")
Align = Qt.AlignmentFlag


def letters(desk: Desk, axes: tuple[int, ...]) -> list[str]:
    """For each of some of the viewer's axes, the letters of its two ends, if the header says."""
    labels = desk.shown.axis_labels if desk.shown else ()
    names = dict(zip(range(desk.viewer.dims.ndim - 1, -1, -1), reversed(labels), strict=False))
    return [_ENDS.get(names.get(axis, ""), "  ") for axis in axes]


def draw_bearings(painter: QPainter, area: QRect, ends: list[str], point: QPointF | None) -> None:
    """The letters for the vertical and the horizontal axis, and a crosshair."""
    if point is not None:
        painter.setPen(_HAIR)
        for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(QLineF(point + way * _GAP, point + way * 5000))
    painter.setPen(_INK)
    across, down = Align.AlignHCenter, Align.AlignVCenter
    sides = Align.AlignTop | across, Align.AlignBottom | across, Align.AlignLeft | down
    for letter, side in zip("".join(ends), (*sides, Align.AlignRight | down), strict=True):
        painter.drawText(area.adjusted(4, 2, -4, -2), side, letter)


def _draw_ruler(painter: QPainter, line: QLineF, text: str) -> None:
    painter.setPen(QPen(_RULER, 2))
    painter.drawLine(line)
    line.setLength(line.length() + 26)
    area = QRectF(line.p2() - QPointF(18, 8), line.p2() + QPointF(18, 8))
    painter.fillRect(area, QColor(0, 0, 0, 190))
    painter.drawText(area, Align.AlignCenter, text)


class Bearings(QWidget):
    """A clear sheet over napari's canvas."""

    def __init__(self, desk: Desk, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._desk, self._canvas, self.unsaved = desk, canvas, False
        self.rulers: list[tuple[Array, float]] = []  # their ends in the world, and their lengths
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setGeometry(canvas.rect())
        canvas.installEventFilter(self)
        self._counter = QTimer(self, singleShot=True, timeout=self._count)
        viewer, camera = desk.viewer, desk.viewer.scene.camera
        for event in (viewer.dims.events.point, camera.events.zoom, camera.events.center):
            event.connect(self._on_move)
        for event in (
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
            camera.events.orientation,
        ):
            event.connect(self.refresh)
        for signal in (desk.case_changed, desk.painted, viewer.layers.events.removed):
            signal.connect(self.refresh)
        self.show()

    @property
    def caption(self) -> str:
        """What stands in the corner."""
        desk = self._desk
        parts = [
            desk.title(desk.case),
            desk.shown.name if desk.shown else "",
            "unsaved" * self.unsaved,
        ]
        return "  ·  ".join(filter(None, parts))

    def refresh(self, *_: Any) -> None:
        """Draw again, and look for unsaved work once the user pauses."""
        self.update()
        self._counter.start(300)

    def _on_move(self, _: Any) -> None:
        if self._desk.crosshairs or self.rulers:
            self.update()

    def _count(self) -> None:
        desk = self._desk
        unsaved = any(map(desk.ledger.is_unsaved, desk.layers(Labels, desk.case)))
        if self.unsaved != (unsaved := unsaved or desk.ledger.outline is not None):
            self.unsaved = unsaved
            self.update()
        if unsaved:  # saving and undoing send no event
            self._counter.start(1500)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """Follow the canvas's size."""
        if event.type() == QEvent.Type.Resize:
            self.setGeometry(self._canvas.rect())
        return False

    def _in_view(self, ruler: tuple[Array, float]) -> bool:
        dims, count = self._desk.viewer.dims, ruler[0].shape[1]
        if min(dims.displayed) < dims.ndim - count:
            return False
        hidden = [axis - dims.ndim for axis in dims.not_displayed if axis >= dims.ndim - count]
        ends = self.rulers[0][0]  # both lie in one plane, which may be tilted to the slices
        return all(
            ends[:, a].min() - dims.range[a].step
            < dims.point[a]
            < ends[:, a].max() + dims.range[a].step
            for a in hidden
        )

    def paintEvent(self, _: Any) -> None:
        """Draw."""
        desk, painter = self._desk, QPainter(self)
        dims, camera = desk.viewer.dims, desk.viewer.scene.camera
        if desk.case is not None and dims.ndisplay == 2 and not desk.viewer.canvas.grid.enabled:
            signs = [1 if str(way) in ("down", "right") else -1 for way in camera.orientation2d]
            ends = [
                end[::sign] for end, sign in zip(letters(desk, dims.displayed), signs, strict=True)
            ]

            def pixel_at(point: Array) -> QPointF:
                offset = point[np.subtract(dims.displayed, dims.ndim)] - camera.center[-2:]
                y, x = offset * signs * camera.zoom + (self.height() / 2, self.width() / 2)
                return QPointF(x, y)

            here = np.array(dims.point)
            draw_bearings(painter, self.rect(), ends, pixel_at(here) if desk.crosshairs else None)
            for ruler, length in filter(self._in_view, self.rulers):
                _draw_ruler(painter, QLineF(*map(pixel_at, ruler)), f"{length:.1f}")
        painter.setPen(_INK)
        room = self.width() // 2 - 16
        for line, text in enumerate(self.caption.split("  ·  ", 1)):
            shortened = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideLeft, room)
            painter.drawText(6, (line + 1) * self.fontMetrics().height(), shortened)
        painter.end()
