"""The table in which labels, patients and splits are edited."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractItemModel, QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QCompleter,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from histoview.gui.model.slide_table import FIELDS, SlideTableEdits
from histoview.gui.style.widgets import column, label, plain_tip, row
from histoview.gui.workspace import Workspace
from histoview.jobs.batch import Problem

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
COLUMNS = ("slide", *FIELDS, "outlines", "problem")
_WIDTHS = (190, 120, 130, 70, 80, 80, 150)
_ROOT = QModelIndex()


class _Rows(QAbstractTableModel):
    """`shown` holds places in the table. Slides with a problem come first."""

    def __init__(self, warning: str) -> None:
        super().__init__()
        self.slide_table, self.problems, self.shown = SlideTableEdits(), dict[str, str](), list[int]()
        self._warning = QColor(warning)

    def text(self, place: int, field: str) -> str:
        record = self.slide_table.records[place]
        if field == "problem":
            return self.problems.get(record.name, "")
        if field == "outlines":
            return record.outlines.name if record.outlines else ""
        return getattr(record, "name" if field == "slide" else field) or ""

    def search(self, text: str) -> None:
        def matches(place: int) -> bool:
            line = " ".join(self.text(place, field) for field in COLUMNS).casefold()
            return all(word in line for word in words)

        words = text.casefold().split()
        self.beginResetModel()
        self.shown = [place for place in range(len(self.slide_table.records)) if not words or matches(place)]
        self.shown.sort(key=lambda place: not self.text(place, "problem"))
        self.endResetModel()

    def sort(self, section: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if section >= 0:
            self.beginResetModel()
            backwards = order == Qt.SortOrder.DescendingOrder
            self.shown.sort(key=lambda place: self.text(place, COLUMNS[section]).casefold(), reverse=backwards)
            self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        is_title = role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return COLUMNS[section].capitalize() if is_title else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if COLUMNS[index.column()] in FIELDS else flags

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        place, field = self.shown[index.row()], COLUMNS[index.column()]
        if role in (_Role.DisplayRole, _Role.EditRole):
            return self.text(place, field)
        if role == _Role.ToolTipRole and (text := self.text(place, field)):
            return plain_tip(text)
        return self._warning if role == _Role.ForegroundRole and self.text(place, "problem") else None


class _Editors(QStyledItemDelegate):
    def __init__(self, table: "SlideTableView") -> None:
        super().__init__(table)
        self._table = table

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        field, place = COLUMNS[index.column()], QPersistentModelIndex(index)
        if field == "split":
            box = QComboBox(parent)
            box.addItems(["train", "test"])
            box.activated.connect(lambda: self._table.fill(place, box.currentText()))
            return box
        line = QLineEdit(parent)
        known = QCompleter(sorted(set(self._table.slide_table.values(field))), line)
        known.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        line.setCompleter(known)
        return line

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        """An editor that was opened and left changes nothing."""
        if isinstance(editor, QLineEdit) and (editor.isModified() or editor.text() != index.data()):
            self._table.fill(index, editor.text())


class SlideTableView(QWidget):
    """An edit goes to every selected row."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._rows = _Rows(workspace.theme.warning)
        self.summary = label(role="heading", wrap=True)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setFixedWidth(200)
        self.search.textChanged.connect(self._rows.search)
        self.view = view = QTableView(wordWrap=False, showGrid=False)
        view.setAlternatingRowColors(True)
        view.setModel(self._rows)
        view.setItemDelegate(_Editors(self))
        view.setTabKeyNavigation(False)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        header = view.horizontalHeader()
        header.setStretchLastSection(True)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        view.setSortingEnabled(True)
        for section, width in enumerate(_WIDTHS):
            view.setColumnWidth(section, width)
        hint = "Double-click a cell to edit it, or select several and type. A patient's slides share one split."
        top = row(self.summary, self.search)
        top.setStretch(0, 1)
        self.setLayout(column(top, view, label(hint, "muted", wrap=True), spacing=6))

    @property
    def slide_table(self) -> SlideTableEdits:
        return self._rows.slide_table

    def show_slides(self, slide_table: SlideTableEdits, problems: Sequence[Problem] = ()) -> None:
        self._rows.slide_table, self._rows.problems = (
            slide_table,
            {problem.slide: problem.message for problem in problems},
        )
        self._rows.search(self.search.text())
        self.view.setColumnHidden(COLUMNS.index("problem"), not problems)
        slide_table.changed.connect(self._refresh)
        self._refresh()

    def fill(self, index: Index, text: str) -> None:
        spans = self.view.selectionModel().selection().toList()
        rows = {index.row(), *(line for span in spans for line in range(span.top(), span.bottom() + 1))}
        self.slide_table.set([self._rows.shown[line] for line in rows], COLUMNS[index.column()], text)

    def _refresh(self) -> None:
        self.summary.setText(self.slide_table.summary() if self.slide_table.records else "")
        self.view.viewport().update()
