"""The app's panels as dock widgets in plain napari."""

import napari
from qtpy.QtWidgets import QSizePolicy, QWidget

from histoview.gui.panels.controls import CursorReadout, OverlayControls, objectives, rotation, tools
from histoview.gui.panels.registry import PanelTabs
from histoview.gui.panels.slides import SlidesPanel
from histoview.gui.plugin.host import host_of
from histoview.gui.style.widgets import button_for, column, row


class SlidesDock(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        workspace = host_of(napari_viewer).workspace
        commands = ("open-slide", "open-folder", "new-study", "demo")
        self.panel = SlidesPanel(workspace)
        self.setLayout(column(row(*(button_for(workspace.actions[name]) for name in commands), None), self.panel))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)


class ViewDock(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        workspace = host_of(napari_viewer).workspace
        more = [button_for(workspace.actions[name]) for name in ("picture", "properties", "keys")]
        readout = CursorReadout(workspace)
        readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        rows = (row(tools(workspace), None), row(objectives(workspace), None), row(rotation(workspace), None, *more))
        self.setLayout(column(*rows, OverlayControls(workspace, upright=True), readout, margin=6, spacing=4))


class PanelsDock(PanelTabs):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(host_of(napari_viewer).workspace)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
