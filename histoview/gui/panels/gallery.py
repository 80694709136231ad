"""A scrolling sheet of patches from any slides. Only those in sight are looked at, so it may hold millions."""

from collections.abc import Sequence
from typing import NamedTuple

from qtpy.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from qtpy.QtGui import QColor, QHelpEvent, QHideEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from histoview.gui.canvas.qt_shapes import pen
from histoview.gui.panels.patch_pictures import PatchPictures, Square
from histoview.gui.style.widgets import plain_tip
from histoview.gui.workspace import Workspace

_GAP = 6
_Key, _CENTRE = Qt.Key, Qt.AlignmentFlag.AlignCenter


class Spot(NamedTuple):
    """A square by its top-left corner, in level-0 pixels. `colour` draws a bar under its picture."""

    slide: str
    x: float
    y: float
    size: float
    caption: str = ""
    colour: str = ""

    @property
    def square(self) -> Square:
        return self.slide, self.x, self.y, self.size


class Gallery(QAbstractScrollArea):
    """A click or an arrow key takes the viewer to a patch, and emits `chosen` with its index."""

    chosen = Signal(int)

    def __init__(self, workspace: Workspace, side: int = 92) -> None:
        super().__init__()
        self.spots: Sequence[Spot] = ()
        self.current: int | None = None
        self._workspace, self._side, self._if_empty = workspace, side, ""
        self.pictures = PatchPictures(workspace, round(side * self.devicePixelRatioF()))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Patches")
        self.pictures.arrived.connect(self._redraw)
        workspace.theme_changed.connect(self._redraw)

    def show_patches(self, spots: Sequence[Spot], if_empty: str = "") -> None:
        """`spots` needs only a length and an index, so it may make each spot when asked."""
        self.spots, self.current, self._if_empty = spots, None, if_empty
        self._fit_scroll_bar()
        self.verticalScrollBar().setValue(0)
        self._redraw()

    def select(self, index: int | None) -> None:
        """Mark a patch and scroll to it, without moving the viewer."""
        self.current = index
        if index is not None:
            box, bar = self.box_of(index), self.verticalScrollBar()
            bar.setValue(bar.value() + (min(box.top(), 0) or max(box.bottom() - self.viewport().height(), 0)))
        self._redraw()

    def choose(self, index: int) -> None:
        self.select(index)
        self._workspace.session.go_to(*self.spots[index].square)
        self.chosen.emit(index)

    def box_of(self, index: int) -> QRect:
        """Where a patch and its caption are in the viewport."""
        row, column = divmod(index, self._columns)
        width = self.viewport().width() // self._columns
        return QRect(column * width, row * self._pitch - self.verticalScrollBar().value(), width, self._pitch)

    def in_sight(self) -> range:
        top = self.verticalScrollBar().value()
        first, last = top // self._pitch, (top + self.viewport().height()) // self._pitch
        return range(first * self._columns, min((last + 1) * self._columns, len(self.spots)))

    def sizeHint(self) -> QSize:
        return QSize(3 * (self._side + _GAP) + 12, 2 * self._pitch)

    def minimumSizeHint(self) -> QSize:
        return QSize(self._side + _GAP + 12, self._pitch)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, spots = self._workspace.theme, {index: self.spots[index] for index in self.in_sight()}
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(theme.panel))
            for index, spot in spots.items():
                self._draw(painter, index, spot)
            if not spots:
                painter.setPen(QColor(theme.muted))
                painter.drawText(self.viewport().rect(), _CENTRE | Qt.TextFlag.TextWordWrap, self._if_empty)
        self.pictures.want(spot.square for spot in spots.values())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()

    def hideEvent(self, event: QHideEvent) -> None:
        self.pictures.release()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self._index_at(event.position().toPoint())
        if index is not None and event.button() == Qt.MouseButton.LeftButton:
            self.choose(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps = {_Key.Key_Left: -1, _Key.Key_Right: 1, _Key.Key_Up: -self._columns, _Key.Key_Down: self._columns}
        if (step := steps.get(_Key(event.key()))) and len(self.spots):
            self.choose(0 if self.current is None else min(max(self.current + step, 0), len(self.spots) - 1))
        else:
            super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self._index_at(event.pos())) is not None:
            spot = self.spots[index]
            text = f"{spot.slide}\nx {spot.x:,.0f}  y {spot.y:,.0f}\n{spot.caption}".strip()
            QToolTip.showText(event.globalPos(), plain_tip(text), self.viewport(), self.box_of(index))
            return True
        return super().viewportEvent(event)

    @property
    def _columns(self) -> int:
        return max(self.viewport().width() // (self._side + _GAP), 1)

    @property
    def _pitch(self) -> int:
        return self._side + self.fontMetrics().height() + _GAP + 4

    def _index_at(self, point: QPoint) -> int | None:
        return next((index for index in self.in_sight() if self.box_of(index).contains(point)), None)

    def _fit_scroll_bar(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(-(-len(self.spots) // self._columns) * self._pitch - height, 0))
        bar.setPageStep(height)
        bar.setSingleStep(self._pitch // 3)

    def _redraw(self) -> None:
        self.viewport().update()

    def _draw(self, painter: QPainter, index: int, spot: Spot) -> None:
        theme, box, side = self._workspace.theme, self.box_of(index), self._side
        frame = QRect(box.x() + (box.width() - side) // 2, box.y() + _GAP // 2, side, side)
        picture = self.pictures.get(spot.square)
        painter.setPen(QColor(theme.text if index == self.current else theme.muted))
        if picture is None or picture.isNull():
            painter.fillRect(frame, QColor(theme.hover))
            painter.drawText(frame, _CENTRE, "" if picture is None else "unreadable")
        else:
            painter.drawPixmap(frame, picture)
        if spot.colour:
            painter.fillRect(frame.adjusted(0, side - 5, 0, 0), QColor(spot.colour))
        caption = self.fontMetrics().elidedText(spot.caption, Qt.TextElideMode.ElideRight, box.width() - 2)
        painter.drawText(box.adjusted(0, side + _GAP // 2, 0, -_GAP // 2), _CENTRE, caption)
        if index == self.current:
            painter.setPen(pen(theme.accent, 3))
            painter.drawRect(frame.adjusted(-1, -1, 0, 0))
