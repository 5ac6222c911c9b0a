"""What the dock widgets share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import napari
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QMenu, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from nenomimo.core.errors import InputError
from nenomimo.plugin.common.form import row
from nenomimo.plugin.common.runner import Runner

PREVIEW = "nenomimo_preview"  # in the metadata of a layer that a widget draws on


class Dock(QScrollArea):
    """A scrolling column of magicgui widgets, with a worker and lists of layers kept current."""

    def __init__(self, viewer: "napari.Viewer") -> None:
        super().__init__()
        self.viewer = viewer
        self.runner = Runner()
        self.destroyed.connect(self.runner.abandon)
        self._choices: list[widgets.Widget] = []
        self._parts: list[Any] = []  # magicgui widgets die with their last Python reference
        content = QWidget()
        self._column = QVBoxLayout(content)
        self._column.setContentsMargins(6, 4, 6, 4)
        self._column.setSpacing(4)
        self._column.addStretch(1)
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(330, 190)
        self._subscriptions: list[tuple[Any, Callable[..., Any]]] = []
        for name in ("inserted", "removed", "renamed"):
            self.listen(getattr(viewer.layers.events, name), self.refresh_choices)

    def add(self, *parts: Any, stretch: bool = False) -> None:
        """Append magicgui or Qt widgets, which may take up the spare height."""
        self._parts += parts
        for part in parts:
            self._column.insertWidget(
                self._column.count() - 1, getattr(part, "native", part), stretch * 100
            )

    def listen(self, event: Any, callback: Callable[..., Any]) -> None:
        """Follow an event of the viewer for as long as the dock is open."""
        self._subscriptions.append((event, callback))
        event.connect(callback)

    def event(self, event: Any) -> bool:
        """napari closes a dock by taking the widget out of it."""
        if event.type() == event.Type.ParentChange and self.parent() is None:
            self.shut_down()
        return super().event(event)

    def shut_down(self) -> None:
        """Stop all work and let go of the viewer."""
        self.runner.stop()
        while self._subscriptions:
            event, callback = self._subscriptions.pop()
            event.disconnect(callback)

    def layers(self, kinds: Any) -> list[Any]:
        """The user's layers of some kinds, from the top."""
        listed = reversed(self.viewer.layers)
        return [x for x in listed if isinstance(x, kinds) and PREVIEW not in x.metadata]

    def layer_box(
        self, label: str, tooltip: str, kinds: Any, none: str | None = None
    ) -> widgets.ComboBox:
        """A choice among the viewer's layers of some kinds. `none` names the choice of none."""

        def choices(_: Any) -> list[tuple[str, Any]]:
            layers = [(layer.name, layer) for layer in self.layers(kinds)]
            return layers if none is None else [(none, None), *layers]

        box = widgets.ComboBox(choices=choices, label=label, tooltip=tooltip)
        box.native.setSizeAdjustPolicy(
            box.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._choices.append(box)
        return box

    def layer_list(self, label: str, tooltip: str, kinds: Any) -> "LayerList":
        """A choice of any number of the viewer's layers."""
        made = LayerList(lambda: self.layers(kinds), label, tooltip)
        for name in ("removed", "renamed"):
            self.listen(getattr(self.viewer.layers.events, name), made.refresh)
        return made

    def refresh_choices(self, _: Any = None) -> None:
        """Follow the layer list, keeping each choice where its layer still exists."""
        for box in self._choices:
            before = box.value
            with box.changed.blocked():
                box.reset_choices()
                if any(before is choice for choice in box.choices):
                    box.value = before
            if box.value is not before:
                box.changed.emit(box.value)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Show an error that is meant for the user, in place of a traceback."""
        try:
            yield
        except InputError as error:
            self.runner.say(str(error))


class LayerList(widgets.PushButton):
    """A button that opens a menu of layers to tick."""

    def __init__(self, layers: Callable[[], list[Any]], label: str, tooltip: str) -> None:
        super().__init__(text="none", tooltip=tooltip)
        self._layers = layers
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
        self.text = ", ".join(layer.name for layer in layers).replace("&", "&&") or "none"
        if before != self._chosen:
            self.changed.emit(True)

    def after(self, lead: Any) -> list[Any]:
        """A leading layer, and then the other ticked ones."""
        return [lead, *(layer for layer in self._chosen if layer is not lead)]

    def refresh(self, _: Any = None) -> None:
        """Follow the layer list."""
        self.chosen = [layer for layer in self._chosen if layer in self._layers()]

    def _fill(self) -> None:
        self._menu.clear()
        for layer in self._layers():
            action = self._menu.addAction(layer.name.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(layer in self._chosen)
            action.triggered.connect(lambda *_, layer=layer: self._toggle(layer))

    def _toggle(self, layer: Any) -> None:
        others = [other for other in self._chosen if other is not layer]
        self.chosen = others if layer in self._chosen else [*others, layer]


def button(text: str, tooltip: str, action: Callable[[], object]) -> widgets.PushButton:
    """A button that calls `action`."""
    made = widgets.PushButton(text=text, tooltip=tooltip)
    made.changed.connect(lambda: action())
    return made
