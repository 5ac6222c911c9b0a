"""Real mouse events on napari's canvas."""

import numpy as np
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas


def _send(viewer, layer, kind, voxel, button, held):
    camera, native = viewer.scene.camera, canvas_of(viewer).native
    world = np.array(layer.data_to_world(voxel))[list(viewer.dims.displayed)]
    y, x = (world - camera.center[-2:]) * camera.zoom + np.array(
        [native.height(), native.width()]
    ) / 2
    at = QPointF(round(x), round(y))
    event = QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(native, event)


def drag(viewer, layer, *voxels, button=LEFT):
    """Press on the first voxel, move through the others, and let go. One voxel is a click."""
    for axis in viewer.dims.not_displayed:
        viewer.dims.set_point(axis, layer.data_to_world(voxels[0])[axis])
    _send(viewer, layer, QEvent.Type.MouseButtonPress, voxels[0], button, button)
    for voxel in voxels[1:]:
        QTest.qWait(30)  # napari and vispy drop moves that come too fast
        _send(viewer, layer, QEvent.Type.MouseMove, voxel, NONE, button)
        QTest.qWait(30)
    _send(viewer, layer, QEvent.Type.MouseButtonRelease, voxels[-1], button, NONE)


def drag_in_plane(viewer, plane, layer, *voxels, button=LEFT):
    """The same, in one of the side planes."""
    viewer.dims.set_point(plane.across, layer.data_to_world(voxels[0])[plane.across])
    kinds = QEvent.Type
    steps = [(kinds.MouseButtonPress, voxels[0], button, button)]
    steps += [(kinds.MouseMove, voxel, NONE, button) for voxel in voxels[1:]]
    for kind, voxel, changed, held in [
        *steps,
        (kinds.MouseButtonRelease, voxels[-1], button, NONE),
    ]:
        at = plane.pixel_at(np.array(layer.data_to_world(voxel)))
        QApplication.sendEvent(
            plane, QMouseEvent(kind, at, at, changed, held, Qt.KeyboardModifier.NoModifier)
        )


def key(viewer, text):
    """Press a key such as "Shift+F" on whatever has the focus."""
    combination = QKeySequence(text)[0]
    window = viewer.window._qt_window
    QTest.keyClick(
        window.focusWidget() or window, combination.key(), combination.keyboardModifiers()
    )
