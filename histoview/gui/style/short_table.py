"""A table of a name and some figures in each row, for a panel that scrolls."""

from qtpy.QtCore import QAbstractItemModel, Qt
from qtpy.QtWidgets import QTableView

_Align = Qt.AlignmentFlag


def alignment(column: int) -> Qt.AlignmentFlag:
    return (_Align.AlignRight if column else _Align.AlignLeft) | _Align.AlignVCenter


class ShortTable(QTableView):
    """It is as tall as its rows, and scrolls only if there are more than `most_rows`."""

    def __init__(self, rows: QAbstractItemModel, most_rows: int) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self._most_rows, self._line = most_rows, self.fontMetrics().height() + 8
        self.setModel(rows)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self._line)
        self.horizontalHeader().setHighlightSections(False)
        rows.modelReset.connect(self._fit)

    def _fit(self) -> None:
        rows = min(self.model().rowCount(), self._most_rows)
        self.setFixedHeight(rows * self._line + self.horizontalHeader().sizeHint().height() + 2)
