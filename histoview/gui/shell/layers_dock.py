"""napari's own layer list and controls, for those who want them. Built when first shown."""

from napari.qt import QtViewer, get_stylesheet
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from histoview.gui.style.widgets import column
from histoview.gui.workspace import Workspace


class NapariLayers(QWidget):
    def __init__(self, workspace: Workspace, qt_viewer: QtViewer) -> None:
        super().__init__()
        self._workspace, self._qt_viewer = workspace, qt_viewer
        self.setMinimumWidth(290)

    def showEvent(self, event: QShowEvent) -> None:
        if self.layout() is None:
            parts = (self._qt_viewer.controls, self._qt_viewer.layerButtons, self._qt_viewer.layers)
            self.setLayout(column(*parts, margin=6))
            self._workspace.theme_changed.connect(self._dress)
            self._dress()

    def _dress(self) -> None:
        self.setStyleSheet(get_stylesheet(self._workspace.theme.name))
