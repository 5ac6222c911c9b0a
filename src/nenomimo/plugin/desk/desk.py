"""The state of one viewer's work. It draws nothing."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakSet

import napari
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from nenomimo.core.image.scheme import Scheme
from nenomimo.core.kernels.jit import Array
from nenomimo.io.naming import Case, rank
from nenomimo.plugin.desk.ledger import Ledger
from nenomimo.plugin.layers.cases import CASE, case_of, layers_in

PREVIEW = "nenomimo_preview"  # in the metadata of a layer that a widget draws on


class Drag(Protocol):
    """The mouse between a press and its release. Points are in the viewer's world."""

    def move(self, point: Array, pixel: Array) -> None: ...
    def finish(self, point: Array, pixel: Array) -> None: ...


class Desk:
    """The case in view is that of the topmost visible scan."""

    case_changed = Signal()
    scheme_changed = Signal()
    target_chosen = Signal(object)  # a Labels layer that a case's outlines should go to
    painted = Signal(object)  # a Labels layer that has had one more step of undo
    edited = Signal(object)  # a Labels layer whose voxels have changed in any way

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer, self.ledger = viewer, Ledger(viewer)
        self.case: Case | None = None
        self.scheme = Scheme()
        self.crosshairs = False
        # What the dock that outlines offers to the others, while it is open.
        self.start_drag: Callable[[Array, Array, int, bool], Drag | None] = lambda *_: None
        self.settle: Callable[[Callable[[], object]], object] = lambda then: then()
        self.save: Callable[[Labels], bool] = lambda _: False  # True if the worklist has saved it
        self._hidden: WeakSet[Layer] = WeakSet()
        self._steps: WeakKeyDictionary[Layer, tuple[int, int]] = WeakKeyDictionary()
        self._order, self._busy = tuple(viewer.dims.order), False
        viewer.layers.events.inserted.connect(self._on_inserted)
        for name in ("inserted", "removed", "reordered"):
            getattr(viewer.layers.events, name).connect(self._follow, position="last")
        viewer.dims.events.order.connect(self._keep_upright, position="last")
        for layer in viewer.layers:
            self._watch(layer)
        self._follow()

    def case_of(self, layer: Layer) -> Case | None:
        """None for labels that have no scan yet."""
        return case_of(layer, self.viewer.layers)

    def layers(self, kinds: Any, case: Case | None) -> list[Any]:
        """A case's own layers of some kinds, from the top."""
        return [x for x in layers_in(case, self.viewer.layers, kinds) if PREVIEW not in x.metadata]

    def scans(self, case: Case | None) -> list[Image]:
        """A case's images, with FLAIR first, and otherwise from the top."""
        return sorted(self.layers(Image, case), key=lambda layer: rank(layer.name))

    @property
    def shown(self) -> Image | None:
        """The scan that the user sees."""
        layers = reversed(self.viewer.layers)
        return next((x for x in layers if isinstance(x, Image) and x.visible), None)

    def title(self, case: Case | None) -> str:
        """A case's name, with its folder's if another open case has that name too."""
        if case is None:
            return ""
        cases = {self.case_of(x) for x in self.viewer.layers if isinstance(x, Image)}
        if any(other and other != case and other.name == case.name for other in cases):
            return f"{PurePath(case.key).parent.name}/{case.name}"
        return case.name

    def join(self, layer: Layer, case: Case | None) -> None:
        """Move a scan to another case, at the user's word."""
        layer.metadata[CASE] = case
        self._follow()

    def show(self, image: Image) -> None:
        """Bring a scan into view, with the labels of its case and of no other."""
        case, layers, self._busy = self.case_of(image), self.viewer.layers, True
        try:
            for at, layer in enumerate(layers):
                if not isinstance(layer, Image | Labels):
                    continue
                if self.case_of(layer) not in (case, None):
                    if layer.visible:
                        self._hidden.add(layer)
                        layer.visible = False
                elif isinstance(layer, Image) and at > layers.index(image) and _covers(layer):
                    layer.visible = False
                elif layer is image or layer in self._hidden:
                    self._hidden.discard(layer)
                    if not layer.visible:
                        layer.visible = True
        finally:
            self._busy = False
        self._follow()

    def use_scheme(self, scheme: Scheme) -> None:
        """For every case from now on."""
        if scheme != self.scheme:
            self.scheme = scheme
            self.scheme_changed.emit()

    def _on_inserted(self, event: Any) -> None:
        self._watch(event.value)

    def _watch(self, layer: Layer) -> None:
        if isinstance(layer, Image | Labels):
            self.case_of(layer)
        if isinstance(layer, Image):
            layer.events.visible.connect(self._follow)
        elif isinstance(layer, Labels):
            layer.events.paint.connect(self._on_paint)
            for event in (layer.events.data, layer.events.features, layer.events.set_data):
                event.connect(self._on_change)

    def _on_paint(self, event: Any) -> None:
        self.painted.emit(event.source)
        self._on_change(event)

    def _on_change(self, event: Any) -> None:
        """napari's undo sends no event of its own, but it redraws, and moves its history."""
        layer = event.source
        steps = len(layer._undo_history), len(layer._redo_history)
        if self._steps.get(layer, (0, 0)) != steps or event.type != "set_data":
            self._steps[layer] = steps
            self.edited.emit(layer)

    def _follow(self, _: Any = None) -> None:
        """With every scan hidden, the case stays for as long as it has one."""
        if self._busy:
            return
        images = [x for x in reversed(self.viewer.layers) if isinstance(x, Image)]
        lead = self.shown or next(iter(self.layers(Image, self.case) or images), None)
        if (case := lead and self.case_of(lead)) != self.case:
            self.case = case
            self.case_changed.emit()

    def _keep_upright(self, _: Any) -> None:
        """napari's rolling would lay the coronal plane on its side."""
        dims, before = self.viewer.dims, self._order
        self._order = order = tuple(dims.order)
        rolled = len(order) == len(before) == 3 and order == (before[-1], *before[:-1])
        if rolled and dims.ndisplay == 2 and self.shown and "left" in self.shown.axis_labels:
            across = (before[0] - 1) % 3
            self._order = (across, *(axis for axis in range(3) if axis != across))
            dims.order = self._order


def _covers(layer: Image) -> bool:
    return layer.visible and layer.opacity == 1 and layer.blending != "additive"
