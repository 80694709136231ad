"""A workspace inside plain napari, shared by that viewer's docks. It changes none of napari's settings."""

from collections.abc import Callable, Hashable
from pathlib import Path

import napari
from napari.layers import Image
from napari.qt import QtViewer
from napari.utils.notifications import Notification, notification_manager
from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QApplication, QWidget

from histoview.errors import HistoviewError
from histoview.gui.canvas.canvas import Canvas
from histoview.gui.model.messages import Message
from histoview.gui.plugin.slide_reader import SLIDE_PATH
from histoview.gui.shell.actions import Actions
from histoview.gui.shell.commands import all_commands
from histoview.gui.shell.dialogs import offer_resolution, show_details
from histoview.gui.shell.missing import offer_relinking
from histoview.gui.shell.versions import offer_dialogs
from histoview.gui.style.stylesheet import apply_dock_theme
from histoview.gui.style.theme import DARK, LIGHT, Theme
from histoview.gui.style.widgets import column
from histoview.gui.workspace import Workspace


class Host(QObject):
    """Takes up the slides that histoview's reader has opened, and hides their layers, since it draws them."""

    def __init__(self, qt_viewer: QtViewer) -> None:
        super().__init__(qt_viewer)
        self._viewer = qt_viewer.viewer
        self._contents: dict[Callable[[Workspace], QWidget], QWidget] = {}
        self._taken_up: set[Hashable] = set()
        self._docks: list[QWidget] = []
        self.workspace = workspace = Workspace(qt_viewer.window(), self._theme())
        Actions(workspace, [command for command in all_commands() if not command.app_only])
        self.canvas = Canvas(workspace, qt_viewer)
        workspace.messages.posted.connect(self._notify)
        workspace.session.slide_changed.connect(self._introduce_slide)
        workspace.slides.opened.connect(lambda: offer_relinking(workspace))
        offer_dialogs(workspace)
        self._viewer.events.theme.connect(self._follow_theme)
        self._viewer.layers.events.inserted.connect(self._layer_added)
        qt_viewer.destroyed.connect(lambda: workspace.close())
        workspace.window.installEventFilter(self)
        self._take_up_slides()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """napari's closing is the last chance for an edit that is being typed, or could not be saved."""
        if event.type() == QEvent.Type.Close:
            try:
                self.workspace.save_now()
            except HistoviewError as error:
                self.workspace.messages.error(error)
        return False

    def fill(self, dock: QWidget, build: Callable[[Workspace], QWidget]) -> None:
        """Build a dock's content once. It outlives the dock, so that closing a panel loses none of its state."""
        if build not in self._contents:
            self._contents[build] = build(self.workspace)
            apply_dock_theme(self._contents[build], self.workspace.theme)
        self._docks.append(dock)
        dock.setLayout(column(self._contents[build]))

    def _theme(self) -> Theme:
        red, green, blue = get_theme(self._viewer.theme).background.as_rgb_tuple(alpha=False)
        return LIGHT if red + green + blue > 384 else DARK

    def _follow_theme(self) -> None:
        self.workspace.set_theme(self._theme())
        for content in self._contents.values():
            apply_dock_theme(content, self.workspace.theme)

    def _layer_added(self) -> None:
        self.workspace.runner.post(self._take_up_slides)

    def _take_up_slides(self) -> None:
        read = [layer for layer in self._viewer.layers if layer.source.reader_plugin or layer.source.sample]
        slides = [layer for layer in read if isinstance(layer, Image) and SLIDE_PATH in layer.metadata]
        if any(layer.unique_id not in self._taken_up for layer in slides):
            self._taken_up = {layer.unique_id for layer in slides}
            for layer in slides:
                layer.visible = False
            paths = [Path(layer.metadata[SLIDE_PATH]) for layer in slides]
            self.workspace.session.open(paths, first=paths[-1])

    def _introduce_slide(self) -> None:
        slide = self.workspace.session.slide
        self.canvas.renderer.slide_raster.layer.metadata[SLIDE_PATH] = str(slide.path) if slide else ""
        offer_resolution(self.workspace)

    def _notify(self, message: Message) -> None:
        offers = [message.offer] if message.offer else []
        if message.details:
            offers.append(("Details", lambda: show_details(self.workspace, message.text, message.details)))
        actions = [(title, lambda *_, act=act: act()) for title, act in offers]
        text = message.text.replace("<", "‹")  # napari would read it as markup
        notification_manager.dispatch(Notification(text, "warning" if message.is_error else "info", actions))


def host_of(viewer: napari.Viewer) -> Host:
    model = getattr(viewer, "__wrapped__", viewer)  # napari hands plugins a proxy
    qt_viewers = (found for window in QApplication.topLevelWidgets() for found in window.findChildren(QtViewer))
    qt_viewer = next(found for found in qt_viewers if found.viewer is model)
    return qt_viewer.findChild(Host) or Host(qt_viewer)
