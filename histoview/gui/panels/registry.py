"""The tabs on the right, in the app and in plain napari alike."""

from collections.abc import Callable

from qtpy.QtWidgets import QTabWidget, QWidget

from histoview.gui.panels.outlines import OutlinesPanel
from histoview.gui.workspace import Workspace

PANELS: dict[str, Callable[[Workspace], QWidget]] = {
    "Outlines": OutlinesPanel,
}


class PanelTabs(QTabWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.panels = {title: panel(workspace) for title, panel in PANELS.items()}
        for title, panel in self.panels.items():
            self.addTab(panel, title)
        workspace.panel_wanted.connect(self._bring_forward)

    def _bring_forward(self, title: str) -> None:
        if dock := self.parentWidget():
            dock.show()
        self.setCurrentWidget(self.panels[title])
