"""The window of `nenomimo annotate`."""

from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget

from nenomimo.annotate.worklist import Worklist

_PLUGIN = "napari-nenomimo"


def arrange(viewer: napari.Viewer) -> dict[str, Any]:
    """Open the docks of a day's work, laid out for a laptop's screen, and return them."""
    names = ("Extract ROI", "Planes", "Worklist", "Measure")
    docks = {name: viewer.window.add_plugin_dock_widget(_PLUGIN, name) for name in names}
    roi, planes, cases, table = (dock for dock, _ in docks.values())
    for name, (dock, _) in docks.items():
        dock.setWindowTitle(name)  # which is all that a tab has room for
    window, left = roi.parentWidget(), Qt.DockWidgetArea.LeftDockWidgetArea
    naparis = [x for x in window.findChildren(QDockWidget) if window.dockWidgetArea(x) == left]
    window.addDockWidget(left, cases)
    for dock in naparis:
        if dock is not cases and not dock.isHidden():
            window.tabifyDockWidget(cases, dock)
    window.tabifyDockWidget(cases, table)
    window.splitDockWidget(planes, roi, Qt.Orientation.Horizontal)

    def settle() -> None:  # napari sizes and raises its own docks once the window shows
        cases.raise_()
        window.resizeDocks([cases, planes, roi], [270, 265, 335], Qt.Orientation.Horizontal)

    QTimer(window, singleShot=True, timeout=settle).start(50)
    return {name: widget for name, (_, widget) in docks.items()}


def open_desk() -> None:
    """The menu's way to the same docks."""
    arrange(napari.current_viewer())


def show(worklist: Worklist) -> None:
    """Open napari on a worklist."""
    viewer = napari.Viewer(title=f"Nenomimo: {worklist.folder.name}")
    arrange(viewer)["Worklist"].take(worklist)
    napari.run()
