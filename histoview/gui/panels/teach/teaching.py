"""Corrections as the light head sees them: a preview of the slide on screen, and the queue of places."""

from functools import partial

import numpy as np
import shapely
from psygnal import Signal

from histoview.detector.corrections import BENIGN, TUMOR, UNSAID
from histoview.gui.panels.teach.indexing import Indexing
from histoview.gui.workspace import Workspace
from histoview.study.reviews import Verdict
from histoview.workflows.active_learning.preview import Preview, known_of
from histoview.workflows.active_learning.queue import Place, next_places
from histoview.workflows.interface.overlay import Overlay
from histoview.workflows.search.similar import patches_under

PREVIEW = "Taught preview"


class Teaching:
    """The preview follows whatever is saved: marks, decisions on findings, outlines, and a model's results."""

    changed = Signal()
    places_changed = Signal()

    def __init__(self, workspace: Workspace, indexing: Indexing) -> None:
        self.preview: Preview | None = None
        self.places: list[Place] | None = None
        self._workspace, self._session, self._indexing = workspace, workspace.session, indexing
        self._stale: set[str] = set()
        self._results = self._session.slides.collection
        self._to_show = self._wants_places = False
        indexing.replaced.connect(self._start_afresh)
        workspace.review.saved.connect(self._reread)
        self._session.documents.saved.connect(self._reread)
        self._session.slides.changed.connect(self._follow_results)
        self._session.slide_changed.connect(self._refit)

    def counts(self) -> tuple[int, int]:
        """The patches corrected to tumour and to benign, on all prepared slides."""
        said = [its.corrected for its in self.preview.known.values()] if self.preview else []
        return sum(int(np.sum(s == TUMOR)) for s in said), sum(int(np.sum(s == BENIGN)) for s in said)

    def mark(self, verdict: Verdict, place: shapely.Geometry) -> None:
        """Correct the patch at a point, or the patches of a region, of the slide on screen."""
        if slide := self._indexing.on_screen:
            cells = slide.cells[patches_under(place, slide.case.name, slide.grid, slide.cells)]
            self._to_show = True
            self._workspace.review.add(slide.grid.area(cells), verdict, "mark")

    def answer(self, place: Place, verdict: Verdict) -> None:
        """As `mark`, but the map on screen stays as the user has it."""
        if index := self._indexing.index:
            _, x, y, size = index.square(place.row)
            self.mark(verdict, shapely.Point(x + size / 2, y + size / 2))
            self._to_show = False

    def verdict_on(self, place: Place) -> int:
        if not self.preview:
            return UNSAID
        name = self.preview.index.square(place.row)[0]
        return int(self.preview.known[name].corrected[place.row - self.preview.index.rows(name).start])

    def suggest(self) -> None:
        """Fill the queue, once the head has taken in every answer so far."""
        self._wants_places = True
        self._refit()

    def _start_afresh(self) -> None:
        self._workspace.runner.cancel("teach fit")
        index = self._indexing.index
        self.preview, self.places, self._stale = None, None, set(index.numbers if index else ())
        self._wants_places = False
        self._session.overlays.remove(PREVIEW)
        self.places_changed.emit()
        self._refit()

    def _reread(self, name: str) -> None:
        self._stale.add(name)
        self._refit()

    def _follow_results(self) -> None:
        before, self._results = self._results.summaries, self._session.slides.collection
        after = self._results.summaries
        if differing := {name for name in {*before, *after} if before.get(name) != after.get(name)}:
            self._stale |= differing
            self._refit()

    def _refit(self) -> None:
        index, slide = self._indexing.index, self._indexing.on_screen
        if index is None:
            return
        known, results = dict(self.preview.known) if self.preview else {}, self._session.slides.collection.results
        stale = [each.case for each in index.slides if each.case.name in self._stale]
        earlier, wants_places = self.preview, self._wants_places

        def fit() -> tuple[Preview, Overlay | None, list[Place] | None]:
            fresh = {case.name: known_of(index, case, results) for case in stale}
            preview = earlier if earlier and not fresh else Preview(index, known | fresh)
            values = preview.probability(slide.case.name) if slide and preview.is_taught(slide.case.name) else None
            overlay = Overlay(PREVIEW, slide.grid, slide.cells, values) if slide and values is not None else None
            return preview, overlay, next_places(preview) if wants_places else None

        self._workspace.runner.run("teach fit", fit, partial(self._take, slide))

    def _take(self, slide: object, found: tuple[Preview, Overlay | None, list[Place] | None]) -> None:
        self.preview, overlay, places = found
        self._stale.clear()
        if overlay and slide is self._indexing.on_screen:
            self._session.overlays.put(overlay, show=self._to_show)
            self._to_show = False
        else:
            self._session.overlays.remove(PREVIEW)
        if places is not None:
            self.places, self._wants_places = places, False
            self.places_changed.emit()
        self.changed.emit()
