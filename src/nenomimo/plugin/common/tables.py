"""Tables in a dock."""

from collections.abc import Collection
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QTableWidget, QTableWidgetItem


class Table(QTableWidget):
    """Columns of plain text, chosen a row at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: dict[str, Any] = {}
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setMinimumHeight(130)

    def fill(self, columns: dict[str, Any], editable: Collection[str] = ()) -> None:
        """Show other columns."""
        self.columns = columns
        self.blockSignals(True)
        self.setColumnCount(len(columns))
        self.setRowCount(len(next(iter(columns.values()), ())))
        self.setHorizontalHeaderLabels([name.replace("_", " ") for name in columns])
        for x, (name, values) in enumerate(columns.items()):
            for y, value in enumerate(values):
                text = f"{value:.4g}".replace("nan", "") if isinstance(value, float) else str(value)
                item = QTableWidgetItem(text)
                if name not in editable:
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.setItem(y, x, item)
        self.blockSignals(False)
        self.resizeColumnsToContents()
