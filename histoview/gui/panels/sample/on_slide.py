"""The clusters painted on the slide on screen, with a dot on each patch sampled from them."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QPainter, QPen

from histoview.gui.canvas.qt_shapes import to_polygon
from histoview.gui.model.view import Viewport
from histoview.gui.panels.sample.colours import group_colour
from histoview.gui.panels.sample.focus import Focus
from histoview.gui.panels.sample.state import Sampling
from histoview.gui.workspace import Workspace
from histoview.workflows.interface.legends import Categories
from histoview.workflows.interface.overlay import Overlay

OVERLAY = "Clusters"
_MOST_DOTS = 3000
_FADED = "38"


class ClustersOnSlide:
    """With a cluster in focus, the others fade. An out-of-date sample is not painted."""

    def __init__(self, workspace: Workspace, sampling: Sampling, focus: Focus) -> None:
        self.dots = np.empty((0, 2))
        self._session, self._sampling, self._focus = workspace.session, sampling, focus
        self._size = 0
        self._session.slide_changed.connect(self._paint)
        focus.changed.connect(self._paint)
        sampling.changed.connect(self._follow)
        workspace.painters.append(self._draw_dots)

    def _follow(self) -> None:
        if self._sampling.is_shown != bool(self._session.overlays.get(OVERLAY)):
            self._paint()

    def _paint(self) -> None:
        session, overview = self._session, self._sampling.overview
        names = [slide.name for slide in overview.sample.slides] if overview and self._sampling.is_shown else []
        if not (overview and session.case and session.slide and session.case.name in names):
            if session.overlays.get(OVERLAY):
                session.overlays.remove(OVERLAY)
            return
        sample, number = overview.sample, names.index(session.case.name)
        patches, its = sample.slides[number].patches, slice(*sample.starts[number : number + 2])
        group = overview.groups.of[its]
        present = np.unique(group[group >= 0]).tolist()
        titles, colours = ["Dot: sampled"], ["#ffffff"]
        for each in present:
            name = overview.groups.names[each]
            titles.append(
                "A  tumour, all used" if name == "A" else f"{name}  left out" if name in sample.rule.leave_out else name
            )
            colours.append(group_colour(name) + ("" if self._focus.group in (None, each) else _FADED))
        values = np.where(group < 0, -1, np.searchsorted(present, group) + 1)
        taken = np.random.default_rng(0).permutation(patches.cells[sample.sampled[its] & (group > 0)])
        self.dots, self._size = patches.grid.centres(taken), patches.grid.size
        legend = Categories(tuple(titles), tuple(colours))
        session.overlays.put(Overlay(OVERLAY, patches.grid, patches.cells, values, legend))

    def _draw_dots(self, painter: QPainter, port: Viewport) -> None:
        """A crowd is thinned, at random, until the user zooms in."""
        current = self._session.overlays.current
        if current is None or current.name != OVERLAY:
            return
        places = port.to_screen(self.dots)
        dots = to_polygon(places[((places > 0) & (places < port.size)).all(axis=1)][:_MOST_DOTS])
        width = float(np.clip(self._size * port.zoom * 0.3, 1, 9))
        cap = Qt.PenCapStyle.RoundCap if width > 3 else Qt.PenCapStyle.SquareCap
        halo = [("#101216", width * 1.3 + 1)] if width > 1.5 else []  # it would hide patches that are specks
        for colour, across in (*halo, ("white", width)):
            painter.setPen(QPen(QColor(colour), across, Qt.PenStyle.SolidLine, cap))
            painter.drawPoints(dots)
