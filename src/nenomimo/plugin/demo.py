"""The window of `nenomimo demo`."""

import napari


def show() -> None:
    """Open the phantom, dock the widget, and start a run."""
    viewer = napari.Viewer(title="Nenomimo demo")
    viewer.open_sample("napari-nenomimo", "phantom")
    _, widget = viewer.window.add_plugin_dock_widget("napari-nenomimo", "Segment")
    widget.run()
    napari.run()
