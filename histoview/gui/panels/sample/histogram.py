"""Z-score histograms before and after sampling: large in the Explore dock, and tiny in the table."""

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QToolTip, QWidget

from histoview.detector.sampling import BINS, LOWEST_Z
from histoview.gui.panels.sample.focus import Focus
from histoview.gui.panels.sample.overview import SampleOverview
from histoview.gui.style.theme import Theme
from histoview.gui.workspace import Workspace

_SERIES = {"all": "Before", "sampled": "Sampled", "random": "At random"}
_Align = Qt.AlignmentFlag


def series_colour(theme: Theme, which: str) -> QColor:
    return QColor({"all": theme.muted, "sampled": theme.accent, "random": "#e69f00"}[which])


def used_bins(overview: SampleOverview) -> range:
    """From the first bin with a patch in it to the last."""
    filled = np.flatnonzero(overview.histograms["all"].sum(axis=0))
    return range(filled[0], filled[-1] + 1) if len(filled) else range(BINS)


def bin_text(number: int) -> str:
    low = number + LOWEST_Z
    return f"z under {low + 1}" if number == 0 else f"z from {low}" + (f" to {low + 1}" if number < BINS - 1 else "")


def draw_bars(painter: QPainter, box: QRectF, theme: Theme, counts: dict[str, np.ndarray]) -> None:
    """Each series as shares of itself, side by side. A bin with any patch at all shows."""
    shares = {which: its / max(its.sum(), 1) for which, its in counts.items()}
    most = max(its.max() for its in shares.values()) or 1
    for place, (which, its) in enumerate(shares.items()):
        pitch, colour = box.width() / len(its), series_colour(theme, which)
        width = pitch * 0.84 / len(shares)
        for number in np.flatnonzero(its).tolist():
            height = max(box.height() * its[number] / most, 1)
            left = box.x() + (number + 0.08) * pitch + place * width
            painter.fillRect(QRectF(left, box.bottom() - height, width, height), colour)


class Histogram(QWidget):
    """Of the cluster in focus, or of all. A click narrows the focus to a bin, and another widens it again."""

    def __init__(self, workspace: Workspace, focus: Focus) -> None:
        super().__init__()
        self._workspace, self._focus = workspace, focus
        self.setMinimumSize(220, 110)
        self.setAccessibleName("Z-score histogram")
        focus.changed.connect(self._redraw)

    def sizeHint(self) -> QSize:
        return QSize(260, 180)

    def counts(self) -> dict[str, np.ndarray]:
        overview, group = self._focus.overview, self._focus.group
        if overview is None:
            return {}
        return {which: its.sum(axis=0) if group is None else its[group] for which, its in overview.histograms.items()}

    def box_of(self, number: int) -> QRectF:
        bins, plot = self._bins, self._plot
        pitch = plot.width() / len(bins)
        return QRectF(plot.x() + (number - bins.start) * pitch, plot.y(), pitch, plot.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, counts, plot, bins = self._workspace.theme, self.counts(), self._plot, self._bins
        line = self.fontMetrics().height()
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.muted))
            if not (counts and counts["all"].any()):
                text = "All of A is used, so it has no z-scores." if self._focus.group == 0 else ""
                painter.drawText(self.rect(), _Align.AlignCenter | Qt.TextFlag.TextWordWrap, text)
                return
            left = 0
            for which, title in _SERIES.items():
                painter.fillRect(QRectF(left, line / 2 - 4, 8, 8), series_colour(theme, which))
                painter.drawText(QRectF(left + 12, 0, self.width(), line), _Align.AlignVCenter, title)
                left += self.fontMetrics().horizontalAdvance(title) + 22
            if self._focus.bin is not None:
                painter.fillRect(self.box_of(self._focus.bin), QColor(theme.selection))
            draw_bars(painter, plot, theme, {which: its[bins.start : bins.stop] for which, its in counts.items()})
            painter.fillRect(QRectF(plot.x(), plot.bottom(), plot.width(), 1), QColor(theme.border))
            for number in bins[1 :: 1 if plot.width() / len(bins) > 22 else 2]:
                tick = QRectF(self.box_of(number).x() - 20, plot.bottom() + 2, 40, line)
                painter.drawText(tick, _Align.AlignCenter, str(number + LOWEST_Z))
            below = QRectF(0, self.height() - line, self.width(), line)
            for text, side in (("typical", _Align.AlignLeft), ("z", _Align.AlignHCenter), ("odd", _Align.AlignRight)):
                painter.drawText(below, side, text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        number = self._bin_at(event.position())
        self._focus.choose(self._focus.group, None if number == self._focus.bin else number)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (number := self._bin_at(QPointF(event.pos()))) is not None:
            lines = [f"{_SERIES[which]}: {its[number]:,} of {its.sum():,}" for which, its in self.counts().items()]
            QToolTip.showText(event.globalPos(), "\n".join([bin_text(number), *lines]), self)
            return True
        return super().event(event)

    @property
    def _bins(self) -> range:
        return used_bins(self._focus.overview) if self._focus.overview else range(BINS)

    @property
    def _plot(self) -> QRectF:
        line = self.fontMetrics().height()
        return QRectF(self.rect()).adjusted(0, line + 6, 0, -2 * line - 3)

    def _bin_at(self, point: QPointF) -> int | None:
        found = (number for number in self._bins if self.box_of(number).contains(point))
        return next(found, None) if self._focus.overview and self._focus.group != 0 else None

    def _redraw(self) -> None:
        self.update()
