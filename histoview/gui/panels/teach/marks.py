"""The corrections of the slide on screen, drawn in the colours of tumour and benign."""

from qtpy.QtGui import QPainter

from histoview.gui.canvas.outline_painter import OutlinePainter
from histoview.gui.model.view import Viewport
from histoview.gui.workspace import Workspace
from histoview.outlines.outline import Outline


class MarksPainter:
    """One of the workspace's painters while it is `shown`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._outlines = workspace, OutlinePainter()
        workspace.review.changed.connect(self._follow)
        self._follow()

    def __call__(self, painter: QPainter, port: Viewport) -> None:
        if self._workspace.showing.outlines:
            self._outlines.draw(painter, port)

    def set_shown(self, shown: bool) -> None:
        painters = self._workspace.painters
        painters[:] = [each for each in painters if each is not self] + [self] * shown
        self._workspace.repaint()

    def _follow(self) -> None:
        self._outlines.set_outlines(
            tuple(Outline(each.geometry, each.verdict) for each in self._workspace.review.decisions)
        )
        self._workspace.repaint()
