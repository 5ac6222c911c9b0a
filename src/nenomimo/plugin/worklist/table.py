"""The list of cases. Rows are made as they are drawn, so thousands open at once."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from nenomimo.annotate.search import Files
from nenomimo.annotate.worklist import DONE, FLAGGED, STARTED, TO_DO, Worklist

_COLOURS = {STARTED: "#56b4e9", DONE: "#009e73", FLAGGED: "#e69f00"}
_TITLES = ("case", "status", "comment")
Role = Qt.ItemDataRole


class _Rows(QAbstractTableModel):
    worklist: Worklist | None = None

    def rowCount(self, *_: Any) -> int:
        return len(self.worklist.cases) if self.worklist else 0

    def columnCount(self, *_: Any) -> int:
        return len(_TITLES)

    def headerData(self, section: int, _: Any, role: int = Role.DisplayRole) -> str | None:
        return _TITLES[section % len(_TITLES)] if role == Role.DisplayRole else None

    def data(self, index: Any, role: int = Role.DisplayRole) -> Any:
        assert self.worklist is not None
        item = self.worklist.item(files := self.worklist.cases[index.row()])
        doubts = " ".join(files.doubts) if item.status == TO_DO else ""
        if role == Role.DisplayRole:
            return (item.name, item.status, item.comment or doubts)[index.column()]
        coloured = role == Role.ForegroundRole and index.column() == 1
        return QColor(_COLOURS[item.status]) if coloured and item.status in _COLOURS else None


class CaseTable(QTableView):
    """A click on a row asks for that case."""

    def __init__(self, chosen: Callable[[Files], object]) -> None:
        super().__init__()
        self.current: Files | None = None
        self._rows, self._chosen = _Rows(self), chosen
        self.setModel(self._rows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(20)
        self.horizontalHeader().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(0, 125)
        self.setColumnWidth(1, 75)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(90)
        self.clicked.connect(self._on_click)

    def fill(self, worklist: Worklist, current: Files | None = None) -> None:
        """Show another list."""
        self._rows.beginResetModel()
        self._rows.worklist, self.current = worklist, current
        self._rows.endResetModel()

    def select(self, files: Files | None) -> None:
        """Mark the open case, and show the statuses as they are now."""
        self.current, worklist = files, self._rows.worklist
        if worklist and files in worklist.cases:
            self.selectRow(worklist.cases.index(files))
        self.viewport().update()

    def _on_click(self, index: Any) -> None:
        if self._rows.worklist:
            self._chosen(self._rows.worklist.cases[index.row()])
