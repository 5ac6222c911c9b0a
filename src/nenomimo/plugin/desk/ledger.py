"""Which Labels layers hold work that is in no file, and the copies that would bring it back."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import napari
from napari.layers import Labels, Layer

from nenomimo.annotate.recovery import Copy
from nenomimo.core.errors import InputError
from nenomimo.core.image.volume import Volume
from nenomimo.io.naming import Case
from nenomimo.plugin.layers.cases import case_of
from nenomimo.plugin.layers.saved import SAVED, Saved, checksum
from nenomimo.plugin.writer import labels_volume


class Ledger:
    """A layer is unsaved once it has been painted on, and while it differs from its last save."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self._copies: dict[str, tuple[Copy, int | None]] = {}  # by token, with their checksums
        self.outline: tuple[Labels, Any] | None = None  # the layer and the region not yet accepted
        viewer.layers.events.inserted.connect(self._on_inserted)
        for layer in viewer.layers:
            self._watch(layer)

    def _on_inserted(self, event: Any) -> None:
        self._watch(event.value)

    def _watch(self, layer: Layer) -> None:
        if not isinstance(layer, Labels):
            return
        twins = [x for x in self._viewer.layers if x is not layer and SAVED in x.metadata]
        if SAVED not in layer.metadata:
            layer.metadata[SAVED] = Saved(checksum(layer))
        elif any(x.metadata[SAVED].token == layer.metadata[SAVED].token for x in twins):
            layer.metadata[SAVED] = Saved(checksum(layer))  # it is a duplicate
        layer.events.paint.connect(self._on_paint)

    def _on_paint(self, event: Any) -> None:
        event.source.metadata.setdefault(SAVED, Saved(None)).touched = True

    def is_unsaved(self, layer: Layer) -> bool:
        """This reads all of a layer that has been painted on."""
        saved = layer.metadata.get(SAVED)
        return bool(saved and saved.touched) and (
            saved.checksum is None or checksum(layer) != saved.checksum
        )

    @property
    def unsaved(self) -> list[Labels]:
        """In the viewer."""
        return [layer for layer in self._viewer.layers if self.is_unsaved(layer)]

    def keep(self, layer: Labels, data: Any = None) -> Future[None] | None:
        """Bring a layer's copy up to date, with its own voxels or with others."""
        token, now = layer.metadata[SAVED].token, checksum(layer)
        if (case := case_of(layer, self._viewer.layers)) is None or not case.key:
            return None  # it could never be offered back
        copy, before = self._copies.get(token, (Copy.of(case, token), None))
        if before is not None and before == now:
            return None
        try:
            labels: Volume = labels_volume(layer, data)
        except InputError:  # it lies on no scan
            return None
        self._copies[token] = copy, now
        return copy.keep(replace(labels, data=labels.data.copy(), name=layer.name))

    def forget(self, layer: Layer) -> None:
        """Remove a layer's copy, as its work is saved or given up."""
        if (saved := layer.metadata.get(SAVED)) and saved.token in self._copies:
            self._copies.pop(saved.token)[0].drop()

    def discard(self, layer: Layer) -> None:
        """Give up a layer's unsaved work."""
        layer.metadata[SAVED].touched = False
        self.forget(layer)

    def catch_up(self) -> list[Future[None]]:
        """Copy all that is unsaved, and remove the copies of the rest."""
        writes = []
        for layer in self._viewer.layers:
            if self.outline and layer is self.outline[0]:
                writes.append(self.keep(layer, self.outline[1].mask.view("u1")))
            elif self.is_unsaved(layer):
                writes.append(self.keep(layer))
            else:
                self.forget(layer)
        return [*filter(None, writes)]

    def left_over(self, case: Case) -> list[Copy]:
        """A case's copies that belong to no layer in the viewer."""
        tokens = {x.metadata[SAVED].token for x in self._viewer.layers if SAVED in x.metadata}
        return [
            copy for copy in Copy.all_of(case) if copy.path.stem.partition("-")[2] not in tokens
        ]
