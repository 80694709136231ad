"""A window with two models side by side: their figures on the test slides, and their maps of each."""

from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDialog, QGridLayout, QLabel, QListWidget, QPushButton

from histoview.gui.canvas.qt_shapes import to_image
from histoview.gui.style.widgets import column, label, row
from histoview.gui.workspace import Workspace
from histoview.metrics.bootstrap import Interval
from histoview.reports.side_by_side import SideBySide, maps_of
from histoview.study.study import Study

_MAP_SIDE = 330
_CAUTION = (
    "In brackets are 95% intervals; where they overlap widely, the difference may be chance. Black lines are the "
    "outlines. Choosing among many models by these slides flatters the one chosen."
)


class ComparisonWindow(QDialog):
    def __init__(self, workspace: Workspace, study: Study, found: SideBySide) -> None:
        super().__init__(workspace.window)
        self.setWindowTitle("Before and after, on the test slides")
        self.found, self._workspace, self._study = found, workspace, study
        self._sides, self._names = (found.before, found.after), found.slides()
        self.slides = QListWidget()
        self.slides.setFixedWidth(190)
        self.slides.addItems([f"{name}{' · call changed' * found.call_changed(name)}" for name in self._names])
        self.maps = [QLabel(alignment=Qt.AlignmentFlag.AlignCenter) for _ in self._sides]
        self._calls = [label() for _ in self._sides]
        self.use = [QPushButton(text, autoDefault=False) for text in ("Use the earlier model", "Use the new model")]
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        for line, title in enumerate(found.after.titles.values(), start=1):
            grid.addWidget(label(title, "muted"), line, 0)
        grid.addWidget(self.slides, len(found.after.titles) + 1, 0, 3, 1)
        for number, (when, side) in enumerate(zip(("Before", "After"), self._sides, strict=True)):
            figures = [label(_figure(side.figures[key])) for key in found.after.titles]
            heading = label(f"{when}: {side.model.path.stem}", "heading", wrap=True)
            for line, widget in enumerate(
                (heading, *figures, self.maps[number], self._calls[number], self.use[number])
            ):
                grid.addWidget(widget, line, number + 1)
            self.maps[number].setFixedSize(_MAP_SIDE, _MAP_SIDE)
            self.use[number].clicked.connect(partial(self._use, number))
        self.setLayout(column(grid, row(label(_CAUTION, "muted", wrap=True)), margin=16, spacing=12))
        self.slides.currentRowChanged.connect(self._show_slide)
        self.slides.setCurrentRow(0)

    def _show_slide(self, number: int) -> None:
        name = self._names[number]
        for picture, call, side in zip(self.maps, self._calls, self._sides, strict=True):
            picture.clear()
            call.setText(side.call(name))
        longest = round(_MAP_SIDE * self.devicePixelRatioF())
        self._workspace.runner.run(
            "teach maps", partial(maps_of, self.found, self._study, name, longest), self._show_maps
        )

    def _show_maps(self, pictures: list[np.ndarray | None]) -> None:
        ratio = self.devicePixelRatioF()
        for shown, pixels in zip(self.maps, pictures, strict=True):
            if pixels is not None:
                how = (Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation)
                pixmap = QPixmap.fromImage(to_image(pixels)).scaled(shown.size() * ratio, *how)
                pixmap.setDevicePixelRatio(ratio)
                shown.setPixmap(pixmap)

    def _use(self, number: int, *_: object) -> None:
        self._workspace.scoring.use(self._sides[number].model)
        self.accept()


def _figure(figure: Interval) -> str:
    if figure.value is None:
        return "n/a"
    return f"{figure.value:.3f}" + ("" if figure.low is None else f"   ({figure.low:.3f} to {figure.high:.3f})")
