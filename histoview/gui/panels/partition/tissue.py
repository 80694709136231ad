"""The tissue mask of the slide on screen, and the user's corrections to it."""

import math
from functools import partial

import numpy as np
import shapely
from psygnal import Signal

from histoview.gui.model.overlays import Categories, Overlay
from histoview.gui.workspace import Workspace
from histoview.slides.grid import Grid
from histoview.slides.tissue import Tissue, detect_tissue
from histoview.study.case import Case
from histoview.study.settings import Settings

OVERLAY = "Tissue"
_LEGEND = Categories(("Tissue",), ("#00c070c0",))
_LONGEST_SHOWN = 2048

Corrections = tuple[shapely.Geometry, shapely.Geometry]
"""The areas added, and those removed."""
_NONE: Corrections = (shapely.Polygon(), shapely.Polygon())


class TissueEditor:
    """Every correction is saved as it is made. `corrections` is None until the slide's have been read."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.corrections: Corrections | None = None
        self._runner, self._session, self._messages = workspace.runner, workspace.session, workspace.messages
        self._past: list[Corrections] = []
        self._detected: Tissue | None = None
        self._asked_at: float | None = None
        self._active = False
        self._session.slide_changed.connect(self._change_slide)
        self._session.collection_changed.connect(self._detect)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def is_corrected(self) -> bool:
        return any(not area.is_empty for area in self.corrections or ())

    def set_active(self, active: bool) -> None:
        """Slides are searched for tissue only while the panel is in sight."""
        self._active = active
        self._detect()
        self._paint()

    def add(self, area: shapely.Geometry) -> None:
        if now := self.corrections:
            self._commit((now[0].union(area), now[1].difference(area)))

    def remove(self, area: shapely.Geometry) -> None:
        if now := self.corrections:
            self._commit((now[0].difference(area), now[1].union(area)))

    def reset(self) -> None:
        self._commit(_NONE)

    def undo(self) -> None:
        if self._past:
            self._become(self._past.pop())

    def _change_slide(self) -> None:
        self.corrections, self._past, self._detected, self._asked_at = None, [], None, None
        for step in ("read", "detect", "paint"):
            self._runner.cancel((self, step))
        self._detect()
        self.changed.emit()

    def _detect(self) -> None:
        session, case = self._session, self._session.case
        sensitivity = (session.study.settings if session.study else Settings()).tissue_sensitivity
        if not (self._active and case and session.slide) or sensitivity == self._asked_at:
            return
        self._asked_at, failed = sensitivity, partial(self._messages.error, about_slide=True)
        if self.corrections is None:
            self._runner.run((self, "read"), case.tissue_corrections, self._take_corrections, failed, in_order=True)
        self._runner.run((self, "detect"), partial(_detect, case, sensitivity), self._take_tissue, failed)

    def _take_corrections(self, corrections: Corrections) -> None:
        self.corrections = corrections
        self._paint()
        self.changed.emit()

    def _take_tissue(self, detected: Tissue) -> None:
        self._detected = detected
        self._paint()

    def _commit(self, corrections: Corrections) -> None:
        if self.corrections:
            self._past.append(self.corrections)
            self._become(corrections)

    def _become(self, corrections: Corrections) -> None:
        if case := self._session.case:
            self._runner.run(
                (self, "save", case.path),
                partial(case.save_tissue_corrections, *corrections),
                lambda _: self._session.keeper.saved.emit(case.name),
                self._fail_to_save,
                in_order=True,
            )
            self._take_corrections(corrections)

    def _fail_to_save(self, error: Exception) -> None:
        """Go back to what is on disk, which is what the steps will use."""
        self._messages.error(error)
        self._change_slide()

    def _paint(self) -> None:
        self._runner.cancel((self, "paint"))
        if self._active and self._detected and self.corrections:
            work = partial(_overlay, self._detected, self.corrections)
            self._runner.run((self, "paint"), work, self._session.overlays.put)


def _detect(case: Case, sensitivity: float) -> Tissue:
    with case.open() as slide:
        return detect_tissue(slide, sensitivity)


def _overlay(detected: Tissue, corrections: Corrections) -> Overlay:
    tissue = detected.corrected(*corrections)
    every = math.ceil(max(tissue.mask.shape) / _LONGEST_SHOWN)
    mask, (across, down) = tissue.mask[every // 2 :: every, every // 2 :: every], tissue.grid.step
    grid = Grid(tissue.grid.origin, (across * every, down * every), (mask.shape[0], mask.shape[1]))
    cells = np.flatnonzero(mask)
    return Overlay(OVERLAY, grid, cells, np.zeros(len(cells), np.int8), _LEGEND)
