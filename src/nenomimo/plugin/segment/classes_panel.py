"""Name, merge and export the classes of a Labels layer."""

from typing import Any

import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QTimer
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QVBoxLayout, QWidget

from nenomimo.core.errors import InputError
from nenomimo.core.image.labels import label_sizes
from nenomimo.io.text import write_table
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.common.form import button, row
from nenomimo.plugin.common.saving import ask_path
from nenomimo.plugin.common.tables import Table
from nenomimo.plugin.desk.desk import PREVIEW
from nenomimo.plugin.layers.geometry import full_data, layer_grid
from nenomimo.plugin.layers.labels import names_of, rewrite

_MOST_ROWS = 1000


def class_table(layer: Labels) -> dict[str, list[Any]]:
    """Each label in use, with its size as it is now and what the layer's features say of it."""
    sizes, names, grid = (
        label_sizes(np.asarray(full_data(layer))),
        names_of(layer),
        layer_grid(layer),
    )
    labels = sorted(sizes)
    table: dict[str, list[Any]] = {
        "label": labels,
        "name": [names.get(n, "") for n in labels],
        "voxels": [sizes[n] for n in labels],
    }
    if grid.voxel_ml and layer.ndim == 3:
        table["volume_ml"] = [sizes[n] * grid.voxel_ml for n in labels]
    if "index" in layer.features:
        fitted = layer.features.drop_duplicates("index").set_index("index").reindex(labels)
        table |= {name: fitted[name].tolist() for name in fitted if name not in table}
    return table


class ClassesPanel(QWidget):
    """It follows the Labels layer that was last selected."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self.layer: Labels | None = None
        self.table = Table()
        self.table.setToolTip("Double-click a name to change it.")
        self.table.itemChanged.connect(self._on_name)
        self.merge_button = button(
            "Merge", "Give the selected rows one label. Ctrl+Z undoes it.", self.merge
        )
        self.export_button = button("Export CSV...", "Save this table.", self.export)
        self._buttons = row(self.merge_button, self.export_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(self.table)
        layout.addWidget(self._buttons.native)
        self._timer = QTimer(self, singleShot=True, interval=400)  # count after the brush rests
        self._timer.timeout.connect(self.refresh)
        dock.listen(dock.viewer.layers.selection.events.active, self._on_selection)
        dock.listen(dock.viewer.layers.events.removed, self._on_selection)
        self._on_selection()

    def follow(self, layer: Labels | None) -> None:
        """Show another layer, or none."""
        for name in ("paint", "set_data"):
            if self.layer is not None:
                getattr(self.layer.events, name).disconnect(self._on_edit)
            if layer is not None:
                getattr(layer.events, name).connect(self._on_edit)
        self.layer = layer
        self.table.fill({})
        self._timer.start()

    def showEvent(self, event: Any) -> None:
        """Catch up."""
        super().showEvent(event)
        self.refresh()

    def refresh(self) -> None:
        """Count again, unless the table is out of sight or a name is being typed."""
        layer, table = self.layer, self.table
        if layer is None or not self.isVisible() or table.state() == table.State.EditingState:
            return
        columns = {name: values[:_MOST_ROWS] for name, values in class_table(layer).items()}
        if repr(columns) == repr(table.columns):
            return
        table.fill(columns, editable=["name"])
        table.blockSignals(True)
        for y, label in enumerate(columns["label"]):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor.fromRgbF(*map(float, layer.colormap.map(label)[:3])))
            table.item(y, 0).setIcon(QIcon(swatch))
        table.blockSignals(False)
        table.setColumnWidth(1, max(table.columnWidth(1), 90))

    def merge(self) -> None:
        """Give the selected classes the lowest of their labels."""
        with self._dock.explaining():
            rows = sorted({index.row() for index in self.table.selectedIndexes()})
            if self.layer is None or len(rows) < 2:
                raise InputError("Select two or more rows to merge, with Ctrl or Shift.")
            first, *others = (self.table.columns["label"][y] for y in rows)
            data = np.asarray(full_data(self.layer))
            rewrite(self.layer, np.where(np.isin(data, others), first, data))
            self.table.clearSelection()
            self._annotate({})
            self.refresh()

    def export(self) -> None:
        """Ask for a file, and write the table to it."""
        with self._dock.explaining():
            if self.layer is None:
                raise InputError("Select a Labels layer first.")
            table = class_table(self.layer)
            if path := ask_path(self, "Export the classes", "csv"):
                write_table(path, table)
                self._dock.runner.say(f"Wrote {path}")

    def _annotate(self, names: dict[int, str]) -> None:
        """Write names and present sizes to the features. Rows of absent labels stay, for undo."""
        assert self.layer is not None
        features, table = self.layer.features, class_table(self.layer)
        features = (
            features.set_index("index") if "index" in features else features.rename_axis("index")
        )
        features = features[~features.index.duplicated()]
        features = features.reindex(features.index.union(table["label"]).rename("index"))
        names = names_of(self.layer) | names
        features["name"] = [names.get(label, "") for label in features.index]
        for column in {"voxels", "volume_ml"} & table.keys() & {*features}:
            now = dict(zip(table["label"], table[column], strict=True))
            features[column] = [round(now.get(label, 0), 4) for label in features.index]
        self.layer.features = features.reset_index()

    def _on_name(self, item: Any) -> None:
        self._annotate({self.table.columns["label"][item.row()]: item.text().strip()})

    def _on_edit(self, _: Any) -> None:
        self._timer.start()

    def _on_selection(self, _: Any = None) -> None:
        layers = self._dock.viewer.layers
        active = layers.selection.active
        if isinstance(active, Labels) and PREVIEW not in active.metadata:
            self.follow(active)
        elif self.layer not in layers:
            self.follow(None)
