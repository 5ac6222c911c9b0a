"""Ask before unsaved work is lost, keep copies of it, and offer those back."""

from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer
from napari.utils.notifications import show_error
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QMessageBox, QWidget
from superqt.utils import ensure_main_thread

from nenomimo.annotate.recovery import Copy
from nenomimo.core.errors import InputError
from nenomimo.io.files import read
from nenomimo.io.naming import Case
from nenomimo.plugin.desk.desk import Desk
from nenomimo.plugin.layers.cases import CASE
from nenomimo.plugin.layers.geometry import same_grid
from nenomimo.plugin.layers.labels import rewrite
from nenomimo.plugin.layers.saved import SAVED, Saved
from nenomimo.plugin.layers.volumes import layers_of

COPY_EVERY = 10  # seconds
Button = QMessageBox.StandardButton


class Guard(QObject):
    """It lives as long as the viewer's window."""

    def __init__(self, desk: Desk, window: QWidget) -> None:
        super().__init__(window)
        self._desk, self._window, self._ledger = desk, window, desk.ledger
        self.questions: list[QMessageBox] = []  # that are open
        self._offered: set[Copy] = set()
        self._copier = QTimer(self, interval=1000 * COPY_EVERY, timeout=self.copy)
        self._copier.start()
        # After the rest of a case's layers have come, or all of them have gone.
        self._soon = QTimer(self, singleShot=True, timeout=self._ask_what_is_due)
        self._removed: list[Labels] = []
        desk.case_changed.connect(self._on_case)
        desk.viewer.layers.events.removing.connect(self._on_removing, position="first")
        window.installEventFilter(self)
        self._on_case()

    def copy(self) -> None:
        """Write the recovery files, on another thread."""
        for write in self._ledger.catch_up():
            write.add_done_callback(ensure_main_thread(self._report))

    def _report(self, write: Any) -> None:
        if write.exception() and self._copier.interval() < 60_000:
            self._copier.setInterval(60_000)
            show_error("No recovery file could be written, so save your labels often.")

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """Closing the window waits for an answer."""
        if event.type() != QEvent.Type.Close:
            return False
        self._soon.stop()
        outline = [self._ledger.outline[0]] if self._ledger.outline else []
        if layers := [*self._ledger.unsaved, *outline]:
            wait(self._ledger.catch_up())
            names = ", ".join(f"'{layer.name}'" for layer in layers)
            box = self._box(f"There is unsaved work in {names}.", Button.Discard | Button.Cancel)
            box.setInformativeText("Cancel to go back and save it.")
            box.setDefaultButton(Button.Cancel)
            if box.exec() != Button.Discard:
                event.ignore()
                return True
            for layer in layers:
                self._ledger.discard(layer)
            self._ledger.outline = None
        self._ledger.catch_up()
        self._copier.stop()
        return False

    def _box(self, text: str, buttons: Any) -> QMessageBox:
        box = QMessageBox(QMessageBox.Icon.Warning, "Unsaved work", text, buttons, self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        return box

    def _ask(self, text: str, restore: Callable[[], object], discard: Callable[[], object]) -> None:
        """Without blocking. Left unanswered, the work is offered again the next time."""
        box = self._box(text, Button.Discard | Button.Ignore)
        box.setEscapeButton(Button.Ignore)
        box.button(Button.Ignore).setText("Later")
        box.button(Button.Discard).clicked.connect(lambda: discard())
        box.setDefaultButton(
            back := box.addButton("Bring it back", QMessageBox.ButtonRole.AcceptRole)
        )
        back.clicked.connect(lambda: restore())
        box.setWindowModality(Qt.WindowModality.NonModal)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.finished.connect(lambda: self.questions.remove(box))
        self.questions.append(box)
        box.show()

    def _on_case(self) -> None:
        self._soon.start()

    def _on_removing(self, event: Any) -> None:
        layer = self._desk.viewer.layers[event.index]
        if self._ledger.is_unsaved(layer):
            self._ledger.keep(layer)
            self._removed.append(layer)
            self._soon.start()
        else:
            self._ledger.forget(layer)

    def _ask_what_is_due(self) -> None:
        desk = self._desk
        while self._removed:
            if (layer := self._removed.pop()) not in desk.viewer.layers:
                if case := desk.case_of(layer):
                    self._offered.add(Copy.of(case, layer.metadata[SAVED].token))
                text = f"'{layer.name}' was removed, and has unsaved work."
                self._ask(
                    text, partial(self._put_back, layer), partial(self._ledger.discard, layer)
                )
        for copy in self._ledger.left_over(desk.case) if desk.case else ():
            if copy not in self._offered and desk.case:
                self._offered.add(copy)
                text = f"{desk.title(desk.case)} has unsaved work from before, in '{copy.name}'."
                self._ask(text, partial(self._restore, desk.case, copy), copy.drop)

    def _put_back(self, layer: Labels) -> None:
        if layer not in self._desk.viewer.layers:
            layer.visible = self._desk.case in (None, self._desk.case_of(layer))
            self._desk.viewer.add_layer(layer)

    def _restore(self, case: Case, copy: Copy) -> None:
        """Into the layer that it came from, where that is open and untouched, or else a new one."""
        try:
            data, arguments, kind = layers_of(replace(read(copy.path), name=copy.name))[0]
        except InputError as error:
            show_error(f"The recovery file is damaged. {error}".replace("<", "("))
            return
        arguments["metadata"] |= {CASE: case, SAVED: Saved(None, touched=True)}
        layer = Layer.create(data, arguments | {"name": copy.name}, kind)
        for own in self._desk.layers(Labels, case):
            fits = same_grid(own, layer) and np.can_cast(data.dtype, own.data.dtype)
            if own.name == copy.name and fits and not self._ledger.is_unsaved(own):
                rewrite(own, data)
                layer = own
        self._put_back(layer)
        if write := self._ledger.keep(layer):
            write.add_done_callback(lambda done: done.exception() or copy.drop())
