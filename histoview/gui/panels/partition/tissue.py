"""The tissue mask of the slide on screen, as an overlay."""

import math
from functools import partial

import numpy as np

from histoview.gui.workspace import Workspace
from histoview.outlines.outline import Outline
from histoview.slides.grid import Grid
from histoview.slides.tissue import Tissue, detect_tissue
from histoview.study.case import Case
from histoview.study.edits.kinds import added_and_removed
from histoview.study.settings import Settings
from histoview.workflows.interface.legends import Categories
from histoview.workflows.interface.overlay import Overlay

OVERLAY = "Tissue"
_LEGEND = Categories(("Tissue",), ("#00c070c0",))
_LONGEST_SHOWN = 2048


class TissueMask:
    """Keeps the overlay of the detected tissue, with its corrections, up to date."""

    def __init__(self, workspace: Workspace) -> None:
        self._runner, self._session, self._messages = workspace.runner, workspace.session, workspace.messages
        self._corrections = workspace.session.documents.tissue
        self._detected: Tissue | None = None
        self._asked_at: float | None = None
        self._active = False
        self._session.slide_changed.connect(self._change_slide)
        self._session.slides.changed.connect(self._detect)
        self._corrections.changed.connect(self._paint)

    def set_active(self, active: bool) -> None:
        """Slides are searched for tissue only while the panel is in sight."""
        self._active = active
        self._detect()
        self._paint()

    def _change_slide(self) -> None:
        self._detected = self._asked_at = None
        for step in ("detect", "paint"):
            self._runner.cancel((self, step))
        self._detect()

    def _detect(self) -> None:
        session, case = self._session, self._session.case
        sensitivity = (session.slides.study.settings if session.slides.study else Settings()).tissue_sensitivity
        if not (self._active and case and session.slide) or sensitivity == self._asked_at:
            return
        self._asked_at, failed = sensitivity, partial(self._messages.error, about_slide=True)
        self._runner.run((self, "detect"), partial(_detect, case, sensitivity), self._take_tissue, failed)

    def _take_tissue(self, detected: Tissue) -> None:
        self._detected = detected
        self._paint()

    def _paint(self) -> None:
        self._runner.cancel((self, "paint"))
        if self._active and self._detected and self._corrections.state is not None:
            work = partial(_overlay, self._detected, self._corrections.state)
            self._runner.run((self, "paint"), work, self._session.overlays.put)


def _detect(case: Case, sensitivity: float) -> Tissue:
    with case.open() as slide:
        return detect_tissue(slide, sensitivity)


def _overlay(detected: Tissue, corrections: tuple[Outline, ...]) -> Overlay:
    tissue = detected.corrected(*added_and_removed(corrections))
    every = math.ceil(max(tissue.mask.shape) / _LONGEST_SHOWN)
    mask, (across, down) = tissue.mask[every // 2 :: every, every // 2 :: every], tissue.grid.step
    grid = Grid(tissue.grid.origin, (across * every, down * every), (mask.shape[0], mask.shape[1]))
    cells = np.flatnonzero(mask)
    return Overlay(OVERLAY, grid, cells, np.zeros(len(cells), np.int8), _LEGEND)
