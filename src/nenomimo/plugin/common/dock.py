"""What the dock widgets share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import napari
from magicgui import widgets
from napari.layers import Image, Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from nenomimo.core.errors import InputError
from nenomimo.io.naming import Case
from nenomimo.plugin.common.form import button
from nenomimo.plugin.common.layer_list import LayerList
from nenomimo.plugin.common.runner import Runner
from nenomimo.plugin.desk.desk import PREVIEW
from nenomimo.plugin.desk.window import fittings_of


class Dock(QScrollArea):
    """A scrolling column of magicgui widgets, with a worker and lists of layers kept current."""

    def __init__(self, viewer: napari.Viewer) -> None:
        super().__init__()
        self.desk, self.guard, self.bearings, self._canvas = fittings_of(viewer)
        self.viewer = viewer = self.desk.viewer
        self.buttons: dict[str, widgets.PushButton] = {}
        self._keys: dict[str, Callable[[Any], object]] = {}
        self.lead: widgets.ComboBox | None = None  # the choice of scan, if the dock has one
        self.runner = Runner()
        self.destroyed.connect(self.runner.abandon)
        self._choices: list[widgets.Widget] = []
        self._lists: list[LayerList] = []
        self._following = False  # a choice is changing because the layers did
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
        self.listen(viewer.layers.events.inserted, self._bind_on_layers)

    def add(self, *parts: Any, stretch: bool = False) -> None:
        """Append magicgui or Qt widgets, which may take up the spare height."""
        self._parts += parts
        for part in parts:
            self._column.insertWidget(
                self._column.count() - 1, getattr(part, "native", part), stretch * 100
            )

    def button(
        self, name: str, tooltip: str, action: Callable[[], object], key: str | None = None
    ) -> widgets.PushButton:
        """One of `buttons`, which may have a key."""
        made = self.buttons[name] = button(name, f"{tooltip} ({key})" if key else tooltip, action)
        made.changed.connect(self.give_back_keys)
        if key:
            self.bind(key, made.native.click)
        return made

    def bind(self, key: str, action: Callable[[], object]) -> None:
        """Take a key for as long as the dock is open, also from the layers, which come first."""
        self._keys[key] = lambda _: action()
        self.viewer.bind_key(key, self._keys[key], overwrite=True)
        self._bind_on_layers()

    def _bind_on_layers(self, _: Any = None) -> None:
        for layer in self.viewer.layers:
            for key, action in self._keys.items() if isinstance(layer, Labels) else ():
                layer.bind_key(key, action, overwrite=True)

    def give_back_keys(self, *_: Any) -> None:
        """A field that kept the focus would swallow the shortcuts."""
        self._canvas.setFocus()

    @contextmanager
    def keeping_focus(self) -> Iterator[None]:
        """napari's spin boxes, and magicgui's, take the focus whenever their value is set."""
        before = self.window().focusWidget()
        yield
        if self.window().focusWidget() is not before:
            (before or self._canvas).setFocus()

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
        while self._keys:
            key, _ = self._keys.popitem()
            for owner in (self.viewer, *self.viewer.layers):
                owner.bind_key(key, None, overwrite=True)
        while self._subscriptions:
            event, callback = self._subscriptions.pop()
            event.disconnect(callback)

    def layers(self, kinds: Any) -> list[Any]:
        """The user's layers of some kinds, from the top."""
        listed = reversed(self.viewer.layers)
        return [x for x in listed if isinstance(x, kinds) and PREVIEW not in x.metadata]

    @property
    def case(self) -> Case | None:
        """That of the dock's scan."""
        scan = None if self.lead is None else self.lead.value
        return self.desk.case if scan is None else self.desk.case_of(scan)

    def scan_box(self, tooltip: str) -> widgets.ComboBox:
        """The choice of scan. Choosing one shows it, and showing another case chooses its scan."""
        box = self.lead = self.layer_box("image", tooltip, Image)
        box.changed.connect(self._on_scan)
        self.listen(self.desk.case_changed, self._on_case)
        self.listen(self.desk.target_chosen, lambda _: setattr(box, "value", self.desk.shown))
        if self.desk.shown in box.choices:
            with box.changed.blocked():
                box.value = self.desk.shown
        return box

    def _on_scan(self, scan: Image | None) -> None:
        if scan is not None and not self._following:
            self.desk.show(scan)
        self.refresh_choices()

    def _on_case(self) -> None:
        assert self.lead is not None
        self.refresh_choices()
        scans = self.desk.layers(Image, self.desk.case)
        if scans and self.case != self.desk.case:
            self.lead.value = self.desk.shown or scans[0]
        elif self.desk.shown:
            self.desk.show(self.desk.shown)

    def layer_box(
        self, label: str, tooltip: str, kinds: Any, none: str | None = None
    ) -> widgets.ComboBox:
        """A choice among layers of some kinds: after `scan_box`, among those of the scan's case.

        `none` names the choice of none.
        """
        own = self.lead is not None

        def choices(_: Any) -> list[tuple[str, Any]]:
            cases = {layer: self.desk.case_of(layer) for layer in self.layers(kinds)}
            cases = {x: case for x, case in cases.items() if not own or case in (self.case, None)}
            several = len({*cases.values()} - {None}) > 1
            layers = [
                (f"{self.desk.title(case)}: " * several + x.name, x) for x, case in cases.items()
            ]
            return layers if none is None else [(none, None), *layers]

        box = widgets.ComboBox(choices=choices, label=label, tooltip=tooltip)
        box.native.setSizeAdjustPolicy(
            box.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        box.native.activated.connect(self.give_back_keys)
        self._choices.append(box)
        return box

    def layer_list(self, label: str, tooltip: str, kinds: Any) -> LayerList:
        """A choice of any number of scans of the dock's case."""
        self._lists.append(
            made := LayerList(
                self.desk, lambda: self.case, lambda: self.layers(kinds), label, tooltip
            )
        )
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
                following, self._following = self._following, True
                box.changed.emit(box.value)
                self._following = following
        for made in self._lists:
            made.refresh()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Show an error that is meant for the user, in place of a traceback."""
        try:
            yield
        except InputError as error:
            self.runner.say(str(error))
