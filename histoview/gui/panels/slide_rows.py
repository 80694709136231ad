"""The rows of the slide list. Only those in sight are ever drawn or given a thumbnail."""

from typing import Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRectF, QSize, QSizeF, Qt
from qtpy.QtGui import QColor, QFontMetrics, QPainter, QPixmap
from qtpy.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from histoview.gui.model.listing import Row
from histoview.gui.panels.thumbnails import Thumbnails
from histoview.gui.style.widgets import plain_tip
from histoview.gui.workspace import Workspace

Index = QModelIndex | QPersistentModelIndex
_THUMBNAIL = 54


class SlideRows(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    def set_rows(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(
                "\n".join(filter(None, (str(row.case.record.path or row.case.name), row.facts, row.verdict)))
            )
        return row.case.name if role == Qt.ItemDataRole.DisplayRole else None


class RowPainter(QStyledItemDelegate):
    def __init__(self, workspace: Workspace, model: SlideRows, thumbnails: Thumbnails) -> None:
        super().__init__(model)
        self._workspace, self._model, self._thumbnails = workspace, model, thumbnails

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(120, max(_THUMBNAIL, 3 * option.fontMetrics.height()) + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row, theme = self._model.rows[index.row()], self._workspace.theme
        box = QRectF(option.rect).adjusted(0, 1, 0, -1)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setBrush(QColor(theme.selection if option.state & QStyle.StateFlag.State_Selected else theme.hover))
            painter.drawRoundedRect(box, 6, 6)
        frame = QRectF(box.x() + 6, box.center().y() - _THUMBNAIL / 2, _THUMBNAIL, _THUMBNAIL)
        thumbnail = self._thumbnails.get(row.case)
        self._paint_thumbnail(painter, frame, thumbnail)
        width = int(box.width()) - _THUMBNAIL - 20
        lines = self._lines(row, thumbnail if isinstance(thumbnail, str) else "", option.fontMetrics, width)
        height = option.fontMetrics.height() + 1
        place = QRectF(frame.right() + 9, box.center().y() - height * len(lines) / 2, width, height)
        for number, (text, colour) in enumerate(lines):
            painter.setPen(QColor(colour))
            fitted = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideRight, width)
            painter.drawText(place.translated(0, number * height), Qt.AlignmentFlag.AlignVCenter, fitted)
        painter.restore()

    def _lines(self, row: Row, failure: str, metrics: QFontMetrics, width: int) -> list[tuple[str, str]]:
        """Up to three lines, with their colours. A long name takes a second if there is one to spare."""
        theme, name = self._workspace.theme, row.case.name
        if failure and row.case.record.path:
            verdict = (failure, theme.warning)
        else:
            plain = theme.text if row.is_flagged and not row.conclusion else theme.muted
            verdict = (row.verdict, theme.warning if row.needs_attention else plain)
        below = [line for line in ((row.facts, theme.text if row.conclusion else theme.muted), verdict) if line[0]]
        parts = [name]
        if len(below) < 2 and metrics.horizontalAdvance(name) > width:
            split = len(metrics.elidedText(name, Qt.TextElideMode.ElideRight, width)) - 1
            parts = [name[:split], name[split:]]
        return [(metrics.elidedText(part, Qt.TextElideMode.ElideMiddle, width), theme.text) for part in parts] + below

    def _paint_thumbnail(self, painter: QPainter, frame: QRectF, thumbnail: QPixmap | str | None) -> None:
        painter.setBrush(QColor(self._workspace.theme.canvas))
        painter.drawRoundedRect(frame, 3, 3)
        if isinstance(thumbnail, QPixmap):
            target = QRectF(frame)
            target.setSize(QSizeF(thumbnail.size()).scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(frame.center())
            painter.drawPixmap(target, thumbnail, QRectF(thumbnail.rect()))
