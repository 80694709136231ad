"""The sets A, B and C as bars on one scale, so that their imbalance is seen."""

from collections.abc import Mapping

from qtpy.QtCore import QRectF, QSize, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from histoview.gui.workspace import Workspace

SET_COLOURS = {"none": "#8a8f99", "A": "#ff3d00", "B": "#38a8f0", "C": "#00b383"}
SET_TITLES = {"none": "Not used", "A": "A  tumour", "B": "B  beside tumour", "C": "C  benign slide"}
"""Both are in the order of the sets' numbers."""

_MIDDLE = Qt.AlignmentFlag.AlignVCenter


class SetBars(QWidget):
    def __init__(self, workspace: Workspace, sets: tuple[str, ...] = ("A", "B", "C", "none")) -> None:
        super().__init__()
        self.counts: Mapping[str, int] = {}
        self.taken: Mapping[str, int] | None = None
        self._workspace, self._sets = workspace, sets
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_counts(self, counts: Mapping[str, int], taken: Mapping[str, int] | None = None) -> None:
        """With `taken`, only that much of each bar is solid."""
        self.counts, self.taken = counts, taken
        self.setAccessibleName(", ".join(f"{SET_TITLES[name]} {self._figure(name)}" for name in self._sets))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(260, len(self._sets) * (self.fontMetrics().height() + 3))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, measure = self._workspace.theme, self.fontMetrics().horizontalAdvance
        line = self.height() / len(self._sets)
        left = max(map(measure, SET_TITLES.values())) + 8
        room = self.width() - left - max(measure("000,000"), *(measure(self._figure(s)) for s in self._sets)) - 6
        most = max(1, *(self.counts.get(name, 0) for name in self._sets))
        with QPainter(self) as painter:
            for number, name in enumerate(self._sets):
                box = QRectF(0, number * line, self.width(), line)
                painter.setPen(QColor(theme.text if self.counts.get(name) else theme.muted))
                painter.drawText(box, _MIDDLE, SET_TITLES[name])
                painter.drawText(box, _MIDDLE | Qt.AlignmentFlag.AlignRight, self._figure(name))
                colour = QColor(SET_COLOURS[name])
                for counts, alpha in ((self.counts, 70), (self.taken or self.counts, 255)):
                    if count := counts.get(name, 0):
                        colour.setAlpha(alpha)
                        painter.fillRect(QRectF(left, box.y() + 4, max(room * count / most, 2), line - 7), colour)

    def _figure(self, name: str) -> str:
        count = f"{self.counts.get(name, 0):,}"
        return count if self.taken is None or name == "A" else f"{self.taken[name]:,} of {count}"


def imbalance(counts: Mapping[str, int]) -> str:
    tumor, benign = counts["A"], counts["B"] + counts["C"]
    if not (tumor and benign):
        return "There are no benign patches yet." if tumor else "There are no tumour patches yet: outline some."
    return f"Tumour is {tumor / (tumor + benign):.1%} of patches: one to {benign / tumor:,.1f} benign."
