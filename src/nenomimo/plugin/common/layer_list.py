"""A field for several layers."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from qtpy.QtWidgets import QMenu, QSizePolicy

from nenomimo.io.naming import Case
from nenomimo.plugin.common.form import row
from nenomimo.plugin.desk.desk import Desk


class LayerList(widgets.PushButton):
    """A button that opens a menu of layers to tick. One that is ticked joins the case."""

    def __init__(
        self,
        desk: Desk,
        case: Callable[[], Case | None],
        layers: Callable[[], list[Any]],
        label: str,
        tooltip: str,
    ) -> None:
        super().__init__(text="none", tooltip=tooltip)
        self._desk, self._case, self._layers = desk, case, layers
        self._chosen: list[Any] = []
        self._menu = QMenu(self.native)
        self._menu.aboutToShow.connect(self._fill)
        self.native.setMenu(self._menu)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.row = row(self)  # magicgui gives a bare button no label
        self.row.label = label

    @property
    def chosen(self) -> list[Any]:
        """The ticked layers, in the order of ticking."""
        return list(self._chosen)

    @chosen.setter
    def chosen(self, layers: list[Any]) -> None:
        before, self._chosen = self._chosen, list(layers)
        for layer in layers:
            if self._desk.case_of(layer) != (case := self._case()):
                self._desk.join(layer, case)
        self.text = ", ".join(layer.name for layer in layers).replace("&", "&&") or "none"
        if before != self._chosen:
            self.changed.emit(True)

    def after(self, lead: Any) -> list[Any]:
        """A leading layer, and then the other ticked ones."""
        return [lead, *(layer for layer in self._chosen if layer is not lead)]

    def refresh(self, _: Any = None) -> None:
        """Follow the layer list."""
        self.chosen = [x for x in self._chosen if x in self._layers() and self._is_own(x)]

    def _is_own(self, layer: Any) -> bool:
        return self._desk.case_of(layer) == self._case()

    def _fill(self) -> None:
        self._menu.clear()
        others = None
        for layer in sorted(self._layers(), key=self._is_own, reverse=True):
            menu, name = self._menu, layer.name
            if not self._is_own(layer):
                menu = others = others or self._menu.addMenu("Move here from another case")
                name = f"{self._desk.title(self._desk.case_of(layer))}: {name}"
            action = menu.addAction(name.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(layer in self._chosen)
            action.triggered.connect(lambda *_, layer=layer: self._toggle(layer))

    def _toggle(self, layer: Any) -> None:
        others = [other for other in self._chosen if other is not layer]
        self.chosen = others if layer in self._chosen else [*others, layer]
