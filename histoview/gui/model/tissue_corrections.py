"""The user's corrections to the tissue that was detected on the slide on screen."""

from collections.abc import Collection, Sequence

import shapely

from histoview.gui.model.document import Change, Document
from histoview.outlines.outline import Outline
from histoview.study.edits.kinds import TISSUE
from histoview.study.edits.slide_edits import SlideEdits
from histoview.study.edits.store import Store


class TissueCorrections(Document[tuple[Outline, ...], Outline]):
    kind = TISSUE

    def add(self, area: shapely.Geometry) -> None:
        self._commit((*(self.state or ()), Outline(area, "add")))

    def remove(self, area: shapely.Geometry) -> None:
        self._commit((*(self.state or ()), Outline(area, "remove")))

    def reset(self) -> None:
        self._commit(())

    def store(self, edits: SlideEdits) -> Store[tuple[Outline, ...]]:
        return edits.tissue

    def _items(self, state: tuple[Outline, ...]) -> Sequence[Outline]:
        return state

    def _panels_showing(self, change: Change[tuple[Outline, ...]]) -> Collection[str]:
        return ("Partition",)
