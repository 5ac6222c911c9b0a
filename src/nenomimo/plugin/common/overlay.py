"""A Labels layer that a widget draws on. It cannot be painted, so no work is ever drawn over."""

from typing import Any

import napari
import numpy as np
from napari.layers import Labels

from nenomimo.core.limits import check_size
from nenomimo.plugin.common.source import Source
from nenomimo.plugin.desk.desk import PREVIEW


class Overlay:
    """The layer comes and goes as it is needed."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer = viewer
        self.layer: Labels | None = None

    @property
    def open(self) -> bool:
        """Whether the layer is in the viewer."""
        return self.layer is not None and self.layer in self.viewer.layers

    def add(self, source: Source, **style: Any) -> Labels:
        """Make a new, empty layer over a scan."""
        self.close()
        check_size(source.shape, 1)
        arguments = source.layer_arguments(**{PREVIEW: True}) | style
        layer = self.layer = Labels(np.zeros(source.shape, np.uint8), **arguments)
        layer.editable = False
        layer.events.editable.connect(self._lock)  # napari unlocks a layer when the view changes
        return self.viewer.add_layer(layer)

    def release(self) -> Labels | None:
        """Leave the layer to the user."""
        layer, self.layer = self.layer, None
        if layer is not None:
            layer.events.editable.disconnect(self._lock)
            layer.editable = True
            del layer.metadata[PREVIEW]
        return layer

    def close(self) -> None:
        """Remove the layer."""
        was_open, layer, self.layer = self.open, self.layer, None
        if was_open and layer is not None:
            self.viewer.layers.remove(layer)

    def redraw(self) -> None:
        """Show changes that were made to the data in place."""
        if self.layer is not None:
            self.layer.refresh(extent=False, thumbnail=False)

    def _lock(self, event: Any) -> None:
        event.source.editable = False
