"""A slide's outlines as they are being edited, with undo."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from histoview.gui.model.history import History
from histoview.outlines.outline import Outline
from histoview.study.case import Drawing


class Editor(History[Drawing]):
    """`edited` follows every change by the user, undo and redo included; `changed` also follows a load.

    `drawing` is None while there is nothing to edit: no slide is open, or its outlines could not be read.
    """

    changed = Signal()
    edited = Signal()
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self.selected: int | None = None
        self.new_kind = "Tumor"
        self._slide: Hashable = None
        self._histories: dict[Hashable, tuple[tuple[Outline, ...], list[Drawing], list[Drawing]]] = {}

    @property
    def outlines(self) -> tuple[Outline, ...]:
        return tuple(self.drawing.outlines) if self.drawing else ()

    @property
    def selected_outline(self) -> Outline | None:
        return None if self.selected is None else self.outlines[self.selected]

    def load(self, drawing: Drawing | None, slide: Hashable = None) -> None:
        """Coming back to a `slide` brings back its undo history, unless something else has changed its outlines."""
        if self.drawing and (self._past or self._future):
            self._histories[self._slide] = (self.outlines, self._past, self._future)
        self.drawing, self._slide, self.selected = drawing, slide, None
        left_as, past, future = self._histories.pop(slide, ((), [], []))
        self._past, self._future = (past, future) if drawing and left_as == self.outlines else ([], [])
        self.changed.emit()
        self.selection_changed.emit()

    def select(self, index: int | None) -> None:
        if index != self.selected:
            self.selected = index
            self.selection_changed.emit()

    def outline_at(self, point: np.ndarray, reach: float) -> int | None:
        """The smallest outline that holds `point` or passes within `reach` of it."""
        geometries = np.array([outline.geometry for outline in self.outlines], dtype=object)
        near = np.flatnonzero(shapely.dwithin(geometries, shapely.Point(point), reach))
        return int(near[shapely.area(geometries[near]).argmin()]) if len(near) else None

    def draw(self, geometry: BaseGeometry) -> None:
        self.add([Outline(geometry, self.new_kind)])

    def add(self, outlines: Iterable[Outline]) -> None:
        merged = (*self.outlines, *outlines)
        self._commit(len(merged) - 1 if len(merged) == len(self.outlines) + 1 else None, outlines=merged)

    def amend(self, **changes: Any) -> None:
        """Change the selected outline's `geometry`, `kind` or `name`."""
        if self.selected is not None:
            outlines = list(self.outlines)
            outlines[self.selected] = replace(outlines[self.selected], **changes)
            self._commit(self.selected, outlines=tuple(outlines))

    def delete(self) -> None:
        if self.selected is not None:
            self._commit(None, outlines=self.outlines[: self.selected] + self.outlines[self.selected + 1 :])

    def cut_out(self, area: BaseGeometry) -> bool:
        """Take `area` from the selected outline or, if it misses that, from all it overlaps. False if none."""
        overlapped = [
            index
            for index, outline in enumerate(self.outlines)
            if not outline.cut_out and outline.geometry.intersection(area).area > 0
        ]
        targets = {self.selected} if self.selected in overlapped else set(overlapped)
        cut = [
            replace(outline, geometry=outline.geometry.difference(area)) if index in targets else outline
            for index, outline in enumerate(self.outlines)
        ]
        kept = tuple(outline for outline in cut if not outline.geometry.is_empty)
        self._commit(self.selected if len(kept) == len(cut) else None, outlines=kept)
        return bool(targets)

    def set_complete(self, complete: bool) -> None:
        """Record whether all the tumour on the slide is outlined."""
        self._commit(self.selected, complete=complete)

    def _travel(self, source: list[Drawing], destination: list[Drawing]) -> None:
        if source and self.drawing:
            destination.append(self.drawing)
            drawing = source.pop()
            self._become(drawing, self.selected if len(drawing.outlines) == len(self.outlines) else None)

    def _commit(self, selected: int | None, **changes: Any) -> None:
        if self.drawing is None:
            return
        drawing = replace(self.drawing, **changes)
        if drawing != self.drawing:
            self._record(self.drawing)
            self._become(drawing, selected)

    def _become(self, drawing: Drawing, selected: int | None) -> None:
        self.drawing, self.selected = drawing, selected
        self.edited.emit()
        self.changed.emit()
        self.selection_changed.emit()
