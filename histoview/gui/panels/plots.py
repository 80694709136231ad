"""A pyqtgraph plot in the window's colours. pyqtgraph is slow to import: use this only from a panel's own module."""

import pyqtgraph as pg
from qtpy.QtWidgets import QFrame

from histoview.gui.workspace import Workspace


class Plot(pg.PlotWidget):
    """It follows the theme. The mouse wheel is left to the panel around it."""

    def __init__(self, workspace: Workspace, x: str) -> None:
        super().__init__(enableMenu=False)
        self._workspace, self._captions = workspace, {"bottom": x, "left": ""}
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumSize(120, 110)
        self.plotItem.setMouseEnabled(False, False)
        self.plotItem.hideButtons()
        workspace.theme_changed.connect(self._apply_theme)
        self._apply_theme()

    def wheelEvent(self, event: pg.QtGui.QWheelEvent) -> None:
        event.ignore()

    def _apply_theme(self) -> None:
        theme = self._workspace.theme
        self.setBackground(theme.panel)
        for side, caption in self._captions.items():
            axis = self.plotItem.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
            if caption:
                axis.setLabel(caption, color=theme.muted)
