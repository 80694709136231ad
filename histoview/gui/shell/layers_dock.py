"""napari's own layer list and controls, for those who want them. Built when first shown."""

from napari.qt import QtViewer, get_qapp, get_stylesheet
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QWidget

from histoview.gui.style.widgets import column
from histoview.gui.workspace import Workspace


class NapariLayers(QWidget):
    def __init__(self, workspace: Workspace, qt_viewer: QtViewer) -> None:
        super().__init__()
        self._workspace, self._qt_viewer = workspace, qt_viewer
        self.setMinimumWidth(310)

    def showEvent(self, event: QShowEvent) -> None:
        if self.layout() is None:
            self._build()
            self._workspace.theme_changed.connect(self._apply_theme)
            self._apply_theme()

    def _build(self) -> None:
        """napari's controls only know the layers that are added after them, so the layers are added again."""
        get_qapp()  # tells Qt where napari's icons are
        qt_viewer, view = self._qt_viewer, self._workspace.session.view
        layers, port = list(qt_viewer.viewer.layers), view.port
        qt_viewer.viewer.layers.clear()
        self.setLayout(column(qt_viewer.controls, qt_viewer.layerButtons, qt_viewer.layers, margin=6))
        qt_viewer.viewer.layers.extend(layers)
        view.move(port.centre, port.zoom)

    def _apply_theme(self) -> None:
        self.setStyleSheet(get_stylesheet(self._workspace.theme.name))
