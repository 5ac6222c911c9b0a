"""A folder of patients, one case at a time."""

import gc
import html
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import napari
from magicgui import widgets
from napari.layers import Image, Labels, Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog

from nenomimo.annotate.search import Files
from nenomimo.annotate.worklist import DONE, FLAGGED, STARTED, TO_DO, Opened, Worklist
from nenomimo.core.errors import InputError
from nenomimo.core.work import Progress, Steps
from nenomimo.io.text import write_table
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import row
from nenomimo.plugin.common.saving import ask_path
from nenomimo.plugin.layers.cases import CASE, PATH, layers_in
from nenomimo.plugin.layers.saved import mark_saved
from nenomimo.plugin.layers.volumes import LayerData, layers_of
from nenomimo.plugin.worklist.table import CaseTable
from nenomimo.plugin.writer import labels_volume

SHORTCUTS = {"Done, next": "Shift+N", "Flag, next": "Shift+G"}


class WorklistWidget(Dock):
    """Leaving a case always saves it."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.worklist: Worklist | None = None
        self.opened: Opened | None = None
        self.layer: Labels | None = None  # the open case's labels
        self._carried = ""  # words on the last case, to say with the next
        self.table = CaseTable(self.go_to)
        self.comment = widgets.LineEdit(tooltip="On the open case.")
        self.comment.native.setPlaceholderText("comment")
        self.comment.native.editingFinished.connect(self._on_comment)
        self.comment.native.returnPressed.connect(self.give_back_keys)
        actions: dict[str, tuple[str, Callable[[], object]]] = {
            "Open...": ("Choose a folder of patients, or of batch's results.", self._ask_folder),
            "Labels to...": ("Choose the folder that labels are saved in.", self._ask_output),
            "Export...": ("Save this list as CSV.", self._export),
            "Done, next": ("Save, and show the next case.", partial(self.finish, DONE)),
            "Flag, next": (
                "Save, flag for another look, and go on.",
                partial(self.finish, FLAGGED),
            ),
        }
        made = [self.button(name, *action, SHORTCUTS.get(name)) for name, action in actions.items()]
        self.add(row(*made[:3]))
        self.add(self.table, stretch=True)
        self.add(self.comment, row(*made[3:]), *self.runner.widgets)
        self.setMinimumWidth(250)
        self._collector = QTimer(self, singleShot=True, interval=1500, timeout=gc.collect)
        self.listen(self.desk.scheme_changed, self._on_scheme)
        self.desk.save = self._save_layer
        self.runner.say("Open a folder of patients.")

    def shut_down(self) -> None:
        """The open case stays in the viewer, as any other."""
        self.desk.save = lambda _: False
        super().shut_down()

    def open(self, folder: Path, output: Path | None = None) -> None:
        """List a folder's cases, and show the one at which the work stopped."""

        def steps() -> Steps[Worklist]:
            yield Progress("Listing the cases")
            return Worklist(folder, output)

        self._leave(None, lambda: self.runner.start(steps(), self.take))

    def take(self, worklist: Worklist) -> None:
        """Work through a list."""
        self._close_case()
        self.worklist = None
        if worklist.scheme.entries:
            self.desk.use_scheme(worklist.scheme)
        self.worklist = worklist
        self.table.fill(worklist)
        self._load(worklist.start)

    def go_to(self, files: Files) -> None:
        """Show another case."""
        if not (self.opened and self.opened.files is files and self.layer in self.viewer.layers):
            self._leave(None, partial(self._load, files))

    def finish(self, status: str) -> None:
        """Save the open case with a status, and show the next that needs work."""
        if self.runner.busy or self.worklist is None:  # a second press must not pass a case unseen
            return
        worklist, current = self.worklist, self.table.current

        def go_on() -> None:
            if self.opened is None and current is not None:  # it could not be read
                worklist.update(current, status=FLAGGED)
            if following := worklist.after(current):
                self._load(following)
            else:
                self._say(f"No other case is left to do. The labels are in {worklist.output}")

        self._leave(status, go_on)

    def _leave(self, status: str | None, then: Callable[[], object]) -> None:
        """Take in any outline on screen, save, and go on only if that worked."""
        opened = self.opened

        def saved() -> None:
            with self.explaining():
                if opened is self.opened:
                    self._on_comment()
                    self._save(status)
                    then()
            self.table.select(self.table.current)

        self.table.select(self.table.current)
        self.desk.settle(saved) if opened and self.desk.case == opened.files.case else saved()

    def _save(self, status: str | None) -> Path | None:
        """With no status, only unsaved work is written, and the case is then in progress."""
        worklist, opened, layer = self.worklist, self.opened, self.layer
        if worklist is None or opened is None or layer is None:
            return None
        if layer not in self.viewer.layers:
            if status is None:
                return None
            raise InputError("This case's labels were removed: click it to open it again.")
        if status is None and not self.desk.ledger.is_unsaved(layer):
            return None
        before = worklist.item(opened.files)
        status = status or (STARTED if before.status == TO_DO else before.status)
        path = worklist.save(opened, labels_volume(layer), status)
        mark_saved(layer)
        self.desk.ledger.forget(layer)
        if before.labels not in ("", worklist.item(opened.files).labels):
            self._carried = (
                f"{before.labels} was changed by someone else, so yours are in {path.name}."
            )
        return path

    def _save_layer(self, layer: Labels) -> bool:
        if layer is not self.layer or self.worklist is None or self.opened is None:
            return False
        status = self.worklist.item(self.opened.files).status
        self._say(f"Wrote {self._save(STARTED if status == TO_DO else status)}")
        return True

    def _load(self, files: Files) -> None:
        worklist = self.worklist
        assert worklist is not None
        self._close_case()  # so that nothing can be drawn on it while the next one loads
        self.table.select(files)
        self.comment.value = worklist.item(files).comment

        def steps() -> Steps[tuple[Opened, list[LayerData]]]:
            yield Progress(f"Reading {files.name}")
            opened = worklist.open(files)
            layers = [x for volume in opened.scans.volumes for x in layers_of(volume, scan=True)]
            for (_, arguments, _), volume in zip(layers, opened.scans.volumes, strict=False):
                arguments["metadata"][PATH] = volume.source
            labels = replace(opened.labels, name="labels", is_labels=True)
            return opened, [*reversed(layers), *layers_of(labels)]

        self.runner.start(steps(), self._show, quiet=True)

    def _close_case(self) -> None:
        """Its other layers go too, unless they hold unsaved work."""
        opened, self.opened, self.layer = self.opened, None, None
        if opened is None:
            return
        layers, ledger = self.viewer.layers, self.desk.ledger
        gc.freeze()  # napari collects after each removal, and one collection later will do
        try:
            for layer in layers_in(opened.files.case, layers):
                if isinstance(layer, Labels):
                    layer.mode = "pan_zoom"  # napari may crash on removing a layer under the brush
                if layer in layers and not ledger.is_unsaved(layer):
                    layers.remove(layer)
        finally:
            gc.unfreeze()
        self._collector.start()

    def _show(self, made: tuple[Opened, list[LayerData]]) -> None:
        (opened, data), worklist = made, self.worklist
        assert worklist is not None
        layers = []
        for place, (array, arguments, kind) in enumerate(data):
            arguments["metadata"][CASE] = opened.files.case
            layers.append(
                Layer.create(array, arguments | {"visible": place >= len(data) - 2}, kind)
            )
        for layer in layers:
            self.viewer.add_layer(layer)
        self.opened, self.layer = opened, layers[-1]
        self.desk.show(next(layer for layer in reversed(layers) if isinstance(layer, Image)))
        self.desk.target_chosen.emit(self.layer)
        self.viewer.reset_view()
        self._say(" ".join(opened.notes))
        self.give_back_keys()
        worklist.read_ahead(worklist.after(opened.files))
        with self.explaining():
            if worklist.output.exists():
                worklist.remember(current=opened.files.name, scheme=self.desk.scheme.entries)

    def _say(self, text: str) -> None:
        assert self.worklist is not None
        counts = Counter(self.worklist.item(files).status for files in self.worklist.cases)
        tally = f"{counts[DONE]} of {counts.total()} done" + f", {counts[FLAGGED]} flagged" * (
            counts[FLAGGED] > 0
        )
        self.runner.say(" ".join(filter(None, [f"{tally}.", self._carried, text])))
        self.buttons["Labels to..."].tooltip = f"<p>{html.escape(str(self.worklist.output))}</p>"
        self._carried = ""
        self.table.select(self.table.current)

    def _on_comment(self) -> None:
        files, text = self.table.current, self.comment.value
        if self.worklist and files and text != self.worklist.item(files).comment:
            with self.explaining():
                self.worklist.update(files, comment=text)
            self.table.select(files)

    def _on_scheme(self) -> None:
        with self.explaining():
            if self.worklist is not None:
                self.worklist.remember(scheme=self.desk.scheme.entries)

    def _ask_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "A folder of patients"):
            self.open(Path(folder))

    def _ask_output(self) -> None:
        """Work that cannot be saved in the old folder goes to the new one."""
        with self.explaining():
            if self.worklist is None:
                raise InputError("Open a folder of patients first.")
            start = str(self.worklist.output.parent)
            if not (output := QFileDialog.getExistingDirectory(self, "Save labels in", start)):
                return
            if self.opened and self.layer and self.desk.ledger.is_unsaved(self.layer):
                self.worklist, self.opened.digest = Worklist(self.worklist.folder, Path(output)), ""
                self.worklist.remember(current=self.opened.files.name)
                self.table.fill(self.worklist, self.opened.files)
            self.open(self.worklist.folder, Path(output))

    def _export(self) -> None:
        with self.explaining():
            if self.worklist and (path := ask_path(self, "Export the worklist", "csv")):
                write_table(path, self.worklist.table)
                self._say(f"Wrote {path}")
