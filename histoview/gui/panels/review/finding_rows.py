"""The rows of the list of findings. Only those in sight are measured, drawn or given a picture."""

from qtpy.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QPoint, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QFont, QHideEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QListView, QSizePolicy, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from histoview.gui.model.findings import Entry
from histoview.gui.panels.patch_pictures import PatchPictures, Square
from histoview.gui.panels.review import wording
from histoview.gui.style.widgets import plain_tip
from histoview.gui.workspace import Workspace

Index = QModelIndex | QPersistentModelIndex
_SIDE = 64
_Align, _State = Qt.AlignmentFlag, QStyle.StateFlag


def _square(name: str, entry: Entry) -> Square:
    """A finding's most probable patch; or the whole of a lesion that the model did not find."""
    if entry.lesion:
        (x, y), size = entry.lesion.centre, float(entry.lesion.grid.size)
    else:
        left, top, right, bottom = entry.geometry.bounds
        x, y, size = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top, _SIDE)
    return name, x - size / 2, y - size / 2, size


class _Rows(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []

    def set_entries(self, entries: list[Entry]) -> None:
        """A decision changes no row's place, and needs no new layout."""
        if len(entries) == len(self.entries):
            self.entries = entries
            return
        self.beginResetModel()
        self.entries = entries
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        entry = self.entries[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole and (decision := entry.decision):
            hint = "\nPress E to edit its outline, or W to draw it afresh." if entry.confirmed else ""
            return plain_tip(f"{decision.who}, {decision.when.replace('T', ' ')}{hint}")
        return wording.title(entry) if role == Qt.ItemDataRole.DisplayRole else None


class _RowPainter(QStyledItemDelegate):
    def __init__(self, workspace: Workspace, rows: _Rows, pictures: PatchPictures) -> None:
        super().__init__(rows)
        self._workspace, self._rows, self._pictures = workspace, rows, pictures

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(120, max(_SIDE, 3 * option.fontMetrics.height()) + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry, theme, session = self._rows.entries[index.row()], self._workspace.theme, self._workspace.session
        box, mpp = QRectF(option.rect).adjusted(0, 1, 0, -1), session.slide.mpp if session.slide else None
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & (_State.State_Selected | _State.State_MouseOver):
            painter.setBrush(QColor(theme.selection if option.state & _State.State_Selected else theme.hover))
            painter.drawRoundedRect(box, 6, 6)
        rejected = entry.decision is not None and not entry.confirmed
        painter.setOpacity(0.45 if rejected else 1)
        frame = QRectF(box.x() + 4, box.center().y() - _SIDE / 2, _SIDE, _SIDE)
        painter.fillRect(frame, QColor(theme.canvas))
        if session.case and (picture := self._pictures.get(_square(session.case.name, entry))):
            painter.drawPixmap(frame, picture, QRectF(picture.rect()))
        painter.setOpacity(1)
        height, bold = option.fontMetrics.height() + 2, QFont(option.font)
        bold.setWeight(QFont.Weight.DemiBold)
        place = QRectF(frame.right() + 10, box.center().y() - 1.5 * height, box.width() - _SIDE - 22, height)
        state = wording.state(entry, mpp, self._workspace.findings.lymph_node)
        for line, font, colour, text in (
            (0, bold, theme.text, wording.title(entry)),
            (1, option.font, theme.muted, wording.size(entry, mpp)),
            (2, option.font, theme.text if entry.decision else theme.muted, state),
        ):
            painter.setFont(font)
            painter.setPen(QColor(colour))
            fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(place.width()))
            painter.drawText(place.translated(0, line * height), _Align.AlignVCenter, fitted)
        painter.restore()


class FindingRows(QListView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self._session, self._findings, self._rows = workspace.session, workspace.findings, _Rows()
        self.pictures = PatchPictures(workspace, round(_SIDE * self.devicePixelRatioF()))
        self.setModel(self._rows)
        self.setItemDelegate(_RowPainter(workspace, self._rows, self.pictures))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName("Findings")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(_SIDE + 20)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.pressed.connect(lambda index: self._findings.go_to(index.row()))
        self.pictures.arrived.connect(self._redraw)
        self._findings.changed.connect(self._reload)
        self._findings.current_changed.connect(self._follow)
        self._reload()
        self._follow()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if (case := self._session.case) and (first := self.indexAt(QPoint(8, 2)).row()) >= 0:
            in_sight = self._rows.entries[first : first + self.height() // _SIDE + 2]
            self.pictures.want(_square(case.name, entry) for entry in in_sight)

    def hideEvent(self, event: QHideEvent) -> None:
        self.pictures.release()

    def _reload(self) -> None:
        self._rows.set_entries(self._findings.entries)
        self._redraw()

    def _redraw(self) -> None:
        self.viewport().update()

    def _follow(self) -> None:
        current = self._findings.current
        self.setCurrentIndex(QModelIndex() if current is None else self._rows.index(current))
