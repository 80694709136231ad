"""Drawing outlines quickly, however many corners they have: simplified for the zoom, and only what is in view."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPolygonF
from shapely.geometry.base import BaseGeometry

from histoview.gui.canvas.qt_shapes import pen, to_polygon, to_transform
from histoview.gui.model.reshaping import strokes
from histoview.gui.model.view import Box, Viewport
from histoview.gui.style.theme import SELECTED
from histoview.outlines.colours import class_colours
from histoview.outlines.outline import Outline

HALO = QColor(0, 0, 0, 170)
_CORNERS_IN_A_PIECE = 48
_PIECES_DRAWN_RICHLY = 250
_MOST_HANDLES = 500
_LARGEST_SPECK = 10


def boxes_in_view(boxes: np.ndarray, view: Box) -> np.ndarray:
    return np.flatnonzero((boxes[:, :2] <= view[2:]).all(axis=1) & (boxes[:, 2:] >= view[:2]).all(axis=1))


class Pieces:
    """A geometry's border in short runs, true to half a screen point at `zoom`."""

    def __init__(self, geometry: BaseGeometry, zoom: float) -> None:
        runs = []
        for stroke in strokes(geometry):
            if len(stroke) > 8:
                line = shapely.simplify(shapely.LineString(stroke), 0.5 / zoom, preserve_topology=False)
                stroke = shapely.get_coordinates(line)
            starts = range(0, max(len(stroke) - 1, 1), _CORNERS_IN_A_PIECE)
            runs += [stroke[start : start + _CORNERS_IN_A_PIECE + 1] for start in starts]
        self._runs = runs
        self._polygons: dict[int, QPolygonF] = {}
        self._boxes = np.array([(*run.min(axis=0), *run.max(axis=0)) for run in runs]).reshape(-1, 4)

    def in_view(self, view: Box) -> list[QPolygonF]:
        seen = boxes_in_view(self._boxes, view).tolist() if len(self._runs) > 1 else range(len(self._runs))
        for index in seen:
            if index not in self._polygons:
                self._polygons[index] = to_polygon(self._runs[index])
        return [self._polygons[index] for index in seen]


def draw_lines(
    painter: QPainter, port: Viewport, lines: Sequence[QPolygonF], colour: str, *, dashed: bool = False
) -> None:
    """A bright line in a dark halo shows on any stain. A crowd of lines is drawn as hairlines, for speed."""
    transform = to_transform(port)
    on_screen = [transform.map(line) for line in lines]
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    rich = len(lines) <= _PIECES_DRAWN_RICHLY
    for stroke in (pen(HALO, 3.6), pen(colour, 2.0, style)) if rich else (pen(colour, 1.0),):
        painter.setPen(stroke)
        for line in on_screen:
            if line.size() == 1:
                painter.drawEllipse(line.at(0), 4, 4)
            else:
                painter.drawPolyline(line)


def draw_geometry(painter: QPainter, port: Viewport, geometry: BaseGeometry, colour: str) -> None:
    draw_lines(painter, port, Pieces(geometry, port.zoom).in_view(port.box), colour)


def draw_handles(painter: QPainter, port: Viewport, corners: np.ndarray) -> None:
    """Squares to drag, once the zoom leaves room for them."""
    seen = corners[boxes_in_view(np.hstack([corners, corners]), port.box)]
    if len(seen) <= _MOST_HANDLES:
        painter.setPen(pen(HALO, 1))
        painter.setBrush(QColor("white"))
        painter.drawRects([QRectF(x - 3, y - 3, 6, 6) for x, y in port.to_screen(seen).tolist()])
        painter.setBrush(Qt.BrushStyle.NoBrush)


class OutlinePainter:
    """Remembers each outline's pieces between frames."""

    def __init__(self) -> None:
        self._outlines: tuple[Outline, ...] = ()
        self._boxes = np.empty((0, 4))
        self._colours = np.empty(0, str)
        self._pieces: dict[int, tuple[float, Pieces]] = {}

    def set_outlines(self, outlines: tuple[Outline, ...]) -> None:
        present = {id(outline.geometry) for outline in outlines}
        self._pieces = {key: pieces for key, pieces in self._pieces.items() if key in present}
        self._outlines = outlines
        colours = class_colours(outline.kind for outline in outlines)
        self._colours = np.array([colours[outline.kind] for outline in outlines], str)
        self._boxes = shapely.bounds([outline.geometry for outline in outlines]).reshape(-1, 4)

    def draw(self, painter: QPainter, port: Viewport, selected: int | None = None) -> None:
        zoom = 2.0 ** math.ceil(math.log2(port.zoom))
        seen = boxes_in_view(self._boxes, port.box)
        sizes = (self._boxes[seen, 2:] - self._boxes[seen, :2]).max(axis=1) * port.zoom
        specks = sizes < min(len(seen) // _PIECES_DRAWN_RICHLY, _LARGEST_SPECK)
        self._draw_specks(painter, port, seen[specks])
        lines: dict[tuple[str, bool], list[QPolygonF]] = {}
        for index in seen[~specks].tolist():
            outline = self._outlines[index]
            colour = SELECTED if index == selected else str(self._colours[index])
            lines.setdefault((colour, outline.cut_out), []).extend(self._of(outline, zoom).in_view(port.box))
        for (colour, dashed), group in sorted(lines.items(), key=lambda item: item[0][0] == SELECTED):
            draw_lines(painter, port, group, colour, dashed=dashed)

    def _draw_specks(self, painter: QPainter, port: Viewport, indices: np.ndarray) -> None:
        """In a crowd, such as every nucleus of a region, the small outlines are dots until the user zooms in."""
        places = port.to_screen((self._boxes[indices, :2] + self._boxes[indices, 2:]) / 2)
        dots = np.unique((places // 3 * 3) @ (1, 1j), return_index=True)[1]
        places, colours = places[dots], self._colours[indices[dots]]
        for colour in np.unique(colours):
            painter.setPen(pen(str(colour), 2))
            painter.drawPoints(to_polygon(places[colours == colour]))

    def _of(self, outline: Outline, zoom: float) -> Pieces:
        known = self._pieces.get(id(outline.geometry))
        if known is None or known[0] != zoom:
            known = self._pieces[id(outline.geometry)] = (zoom, Pieces(outline.geometry, zoom))
        return known[1]
