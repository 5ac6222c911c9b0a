"""Give a viewer its desk, the first time that one of our docks or files is opened in it."""

from typing import Any, NamedTuple

import napari
from qtpy.QtWidgets import QWidget

from nenomimo.plugin.desk.bearings import Bearings
from nenomimo.plugin.desk.desk import Desk
from nenomimo.plugin.desk.guard import Guard


class Fittings(NamedTuple):
    """All that is added to one window."""

    desk: Desk
    guard: Guard
    bearings: Bearings
    canvas: QWidget


_fittings: dict[int, Fittings] = {}


def fittings_of(given: napari.Viewer) -> Fittings:
    """They are made once, and go with the window."""
    viewer: Any = getattr(given, "__wrapped__", given)  # napari may hand plugins a proxy
    if (key := id(viewer)) not in _fittings:
        # napari has no public way to its main window, or to the widget of its canvas.
        window, canvas = viewer.window._qt_window, viewer.window._qt_viewer.canvas.native
        # napari 0.10 runs OpenGL commands when a layer goes, in whichever context Qt last used.
        viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent(), position="last")
        desk = Desk(viewer)
        _fittings[key] = Fittings(desk, Guard(desk, window), Bearings(desk, canvas), canvas)
        window.destroyed.connect(lambda: _fittings.pop(key, None))
    return _fittings[key]
