"""Choose, edit, load and save the label scheme."""

from typing import Any

from magicgui import widgets
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QFileDialog

from nenomimo.core.errors import InputError
from nenomimo.core.image.scheme import PRESETS, Entry, Scheme, usual_entry
from nenomimo.io.schemes import SUFFIXES, colour_named, colour_text, load_scheme, save_scheme
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import folded, row
from nenomimo.plugin.common.saving import ask_path
from nenomimo.plugin.common.tables import Table

_NONE, _OWN = "none", "your own"
_COLUMNS = ("label", "name", "colour", "inside")


class SchemePanel:
    """A choice of presets, and a folded table."""

    def __init__(self, dock: Dock) -> None:
        self._dock, self._desk = dock, dock.desk
        tooltip = "Numbers, names and colours, for every case."
        self.preset = widgets.ComboBox(
            choices=[_NONE, *PRESETS, _OWN], label="scheme", tooltip=tooltip
        )
        self.preset.changed.connect(self._on_preset)
        self.preset.native.activated.connect(dock.give_back_keys)
        self.table = Table()
        self.table.setToolTip("Double-click to edit. Clear a number to remove its row.")
        self.table.itemChanged.connect(self._on_cell)
        self._buttons = row(
            dock.button("New label", "Add a row.", self.add_label),
            dock.button("Load scheme...", "From ITK-SNAP, Slicer or a BIDS dseg.tsv.", self.load),
            dock.button(
                "Save scheme...", "For ITK-SNAP (.label), Slicer (.ctbl) or BIDS.", self.save
            ),
        )
        self.section = folded("Edit the scheme", self._buttons)
        self.section.addWidget(self.table)
        dock.listen(self._desk.scheme_changed, self._show)
        self._show()

    def add_label(self) -> None:
        """With the next number."""
        scheme = self._desk.scheme
        with self._dock.explaining():
            label = max(scheme.names, default=0) + 1
            self._desk.use_scheme(Scheme((*scheme.entries, usual_entry(label, f"label {label}"))))

    def load(self) -> None:
        """Ask for a file."""
        patterns = " ".join(f"*.{suffix}" for suffix in SUFFIXES)
        with self._dock.explaining():
            if path := QFileDialog.getOpenFileName(
                self._dock, "Load a scheme", "", f"{patterns};;*"
            )[0]:
                self._desk.use_scheme(load_scheme(path))

    def save(self) -> None:
        """Ask for a file."""
        with self._dock.explaining():
            if path := ask_path(self._dock, "Save the scheme", *SUFFIXES):
                save_scheme(path, self._desk.scheme)
                self._dock.runner.say(f"Wrote {path}")

    def _on_preset(self, name: str) -> None:
        if name == _OWN:
            self.section.expand()
        else:
            self._desk.use_scheme(PRESETS.get(name, Scheme()))

    def _on_cell(self, _: Any) -> None:
        table = self.table
        rows = [
            [table.item(y, x).text().strip() for x in range(4)] for y in range(table.rowCount())
        ]
        try:
            entries = (
                Entry(int(n), name, colour_named(c), int(i or 0)) for n, name, c, i in rows if n
            )
            self._desk.use_scheme(Scheme(tuple(entries)))
        except ValueError as error:
            plain = "labels are whole numbers, and colours are like #ff8000 or orange."
            self._dock.runner.say(
                f"In a scheme, {error if isinstance(error, InputError) else plain}"
            )
            self._show()

    def _show(self) -> None:
        scheme = self._desk.scheme
        known = {each: name for name, each in PRESETS.items()} | {Scheme(): _NONE}
        with self.preset.changed.blocked():
            self.preset.value = known.get(scheme, _OWN)
        rows = [
            (n, name, colour_text(colour), inside or "")
            for n, name, colour, inside in scheme.entries
        ]
        self.table.fill(
            {title: [each[x] for each in rows] for x, title in enumerate(_COLUMNS)}, _COLUMNS
        )
        self.table.blockSignals(True)
        for y, (_, _, colour, _) in enumerate(rows):
            self.table.item(y, 2).setForeground(QColor(colour))
        self.table.blockSignals(False)
