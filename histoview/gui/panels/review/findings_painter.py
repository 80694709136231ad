"""Findings and decisions, drawn on the slide."""

import numpy as np
from qtpy.QtCore import QPointF
from qtpy.QtGui import QPainter

from histoview.gui.canvas.captions import draw_tag
from histoview.gui.canvas.outline_painter import Pieces, boxes_in_view, draw_lines
from histoview.gui.model.findings import Entry
from histoview.gui.model.view import Viewport
from histoview.gui.style.theme import SELECTED
from histoview.gui.workspace import Workspace
from histoview.outlines.colours import class_colour

_MOST_DRAWN, _MOST_TAGGED = 60, 12


class FindingsPainter:
    """A confirmed lesion has a solid line, and what is only the model's a dashed one.

    Of the findings with no decision only the best in view are drawn: the heatmap shows the rest.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._findings, self._showing = workspace.findings, workspace.showing
        self._listed: tuple[list[Entry], np.ndarray] = ([], np.empty((0, 4)))
        self._findings.changed.connect(self._place)
        self._place()

    def __call__(self, painter: QPainter, port: Viewport) -> None:
        (entries, boxes), current = self._listed, self._findings.entry
        seen = boxes_in_view(boxes, port.box)
        shown = [entries[at] for number, at in enumerate(seen.tolist()) if number < _MOST_DRAWN or entries[at].decision]
        others = [entry for entry in shown if entry is not current] if self._showing.outlines else []
        for number, entry in reversed(list(enumerate([current, *others] if current else others))):
            colour = class_colour(entry.decision.verdict) if entry.decision else "white"
            lines = Pieces(entry.geometry, port.zoom).in_view(port.box)
            draw_lines(painter, port, lines, SELECTED if entry is current else colour, dashed=not entry.confirmed)
            if number < _MOST_TAGGED:
                _tag(painter, port, entry)

    def _place(self) -> None:
        entries = self._findings.entries
        self._listed = (entries, np.array([entry.box for entry in entries]).reshape(-1, 4))


def _tag(painter: QPainter, port: Viewport, entry: Entry) -> None:
    left, top, right, bottom = entry.box
    corners = port.to_screen(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
    sign = "" if entry.decision is None else "✓" if entry.confirmed else "✕"
    text = f"{sign} {'' if entry.rank is None else entry.rank + 1}".strip()
    draw_tag(painter, QPointF(corners[:, 0].mean(), corners[:, 1].min() - 15), text)
