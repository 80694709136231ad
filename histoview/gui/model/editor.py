"""A slide's outlines as they are being edited."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from psygnal import Signal
from shapely.geometry.base import BaseGeometry

from histoview.gui.model.document import Change, Document
from histoview.outlines.outline import Outline
from histoview.slides.slide import Slide
from histoview.study.case import Case
from histoview.study.edits.kinds import OUTLINES, Drawing
from histoview.study.edits.slide_edits import SlideEdits
from histoview.study.edits.store import Merged, Store

_RIVAL = "The outline file has changed since the same outlines were edited here. Choose which to keep."


class Editor(Document[Drawing, Outline]):
    """`choice_wanted` asks for the dialog that leads to `settle`."""

    choice_wanted = Signal()
    kind = OUTLINES
    new_kind = "Tumor"
    _is_asking = False

    @property
    def drawing(self) -> Drawing | None:
        return self.state

    @property
    def outlines(self) -> tuple[Outline, ...]:
        return tuple(self.drawing.outlines) if self.drawing else ()

    def outline_at(self, point: np.ndarray, reach: float) -> int | None:
        """The smallest outline that holds `point` or passes within `reach` of it."""
        geometries = np.array([outline.geometry for outline in self.outlines], dtype=object)
        near = np.flatnonzero(shapely.dwithin(geometries, shapely.Point(point), reach))
        return int(near[shapely.area(geometries[near]).argmin()]) if len(near) else None

    def draw(self, geometry: BaseGeometry) -> None:
        self.add([Outline(geometry, self.new_kind)])

    def add(self, outlines: Iterable[Outline]) -> None:
        merged = (*self.outlines, *outlines)
        self._change(len(merged) - 1 if len(merged) == len(self.outlines) + 1 else None, outlines=merged)

    def amend(self, **changes: Any) -> None:
        """Change the selected outline's `geometry`, `kind` or `name`."""
        if self.selected is not None:
            outlines = list(self.outlines)
            outlines[self.selected] = replace(outlines[self.selected], **changes)
            self._change(self.selected, outlines=tuple(outlines))

    def delete(self) -> None:
        if self.selected is not None:
            self._change(None, outlines=self.outlines[: self.selected] + self.outlines[self.selected + 1 :])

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
        self._change(self.selected if len(kept) == len(cut) else None, outlines=kept)
        return bool(targets)

    def set_complete(self, complete: bool) -> None:
        """Record whether all the tumour on the slide is outlined."""
        self._change(self.selected, complete=complete)

    def settle(self, *, own: bool, file: bool) -> None:
        """Choose the edited outlines, those of a changed outline file that contradicts them, or both."""
        if self.drawing and (rival := self.drawing.rival):
            mine = self.outlines if own else ()
            present = {each.checksum for each in mine}
            new = tuple(each for each in rival.outlines if file and each.checksum not in present)
            self._change(None, outlines=mine + new, imported_from=rival.imported_from, rival=None)

    def restore(self, earlier: Drawing) -> None:
        """It counts as an edit of the outline file as it is now, which is then not merged in again."""
        if self.drawing:
            origin = self.drawing.rival or self.drawing
            self._commit(Drawing(earlier.outlines, earlier.complete, imported_from=origin.imported_from))

    def store(self, edits: SlideEdits) -> Store[Drawing]:
        return edits.outlines

    def _items(self, state: Drawing) -> Sequence[Outline]:
        return state.outlines

    def _read(self, case: Case, slide: Slide | None) -> Drawing:
        return case.edits.drawing(slide)

    def _write(self, case: Case, change: Change[Drawing]) -> Merged[Drawing]:
        return case.save_drawing(change.after, change.before)

    def _stamp_of(self, case: Case) -> object:
        return case.outlines_stamp()

    def _differs(self, one: Drawing, other: Drawing) -> bool:
        return one != other or bool(one.rival) != bool(other.rival)

    def _introduce(self) -> None:
        if self.drawing and self.drawing.notes:
            self._messages.tell(" ".join(self.drawing.notes), about_slide=True)

    def _show(self, state: Drawing, selected: int | None) -> None:
        super()._show(state, selected)
        if state.rival:
            self._messages.tell(_RIVAL, ("Choose…", self.choice_wanted.emit), about_slide=True)
        elif self._is_asking:
            self._messages.withdrawn.emit(_RIVAL)
        self._is_asking = state.rival is not None

    def _change(self, selected: int | None, **changes: Any) -> None:
        if self.drawing:
            self._commit(replace(self.drawing, notes=(), **changes), selected)
