"""Choosing among a result's maps, two kinds of which are made only when wanted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from qtpy.QtWidgets import QWidget

from histoview.detector.partition import partition
from histoview.detector.recipe import PartitionRule
from histoview.errors import HistoviewError
from histoview.gui.model.result_maps import ERRORS, errors_overlay
from histoview.gui.panels.review.buttons import captioned, choice_box, offer
from histoview.gui.workspace import Workspace
from histoview.kinds.detector import DISAGREEMENT
from histoview.study.case import Case, Drawing
from histoview.workflows.interface.overlay import Overlay
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.patching.partition import cover_of, is_tumor
from histoview.workflows.patching.patches import Patches

_EXPERTS = "experts"


class MapChooser(QWidget):
    """The experts' maps take a job. The errors follow the outlines as they are edited."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session, self._scoring, self._overlays = workspace.session, workspace.scoring, workspace.session.overlays
        self.chooser = choice_box("The map on the slide (H for the next). Hold Space to see bare tissue.")
        self.setLayout(captioned("Map", self.chooser))
        self.chooser.activated.connect(self._choose)
        for signal in (self._overlays.changed, self._scoring.changed):
            signal.connect(self._refresh)
        self._session.result_changed.connect(self._take_result)
        for signal in (self._session.editor.changed, self._session.slides.changed):
            signal.connect(self._find_errors)
        self._find_errors()
        self._refresh()

    def _refresh(self) -> None:
        result, scoring, current = self._session.result, self._scoring, self._overlays.current
        names: Sequence[str] = self._overlays.names
        choices: list[tuple[str, object]] = [("None", ""), *zip(names, names, strict=True)]
        has_experts = result and "each_expert" in kind_named(result.kind).predict_options
        if result and has_experts and not result.experts and scoring.model and not scoring.is_waiting(result.name):
            choices.append(("Work out each expert's map…", _EXPERTS))
        offer(self.chooser, choices, current.name if current else "")
        self.setVisible(result is not None and bool(names))

    def _choose(self, index: int) -> None:
        wanted = self.chooser.itemData(index)
        if wanted == _EXPERTS and self._session.case:
            self._scoring.score([self._session.case], each_expert=True)
        self._overlays.choose(DISAGREEMENT if wanted == _EXPERTS else wanted or None)

    def _take_result(self) -> None:
        self._overlays.remove(ERRORS)
        self._find_errors()

    def _find_errors(self) -> None:
        session = self._session
        case, result, drawing = session.documents.case, session.result, session.editor.drawing
        if case and result and result.mpp and result.tumor_probability is not None and drawing:
            settings = session.slides.study.settings if session.slides.study else None
            if settings:
                case = session.case or case
            elif case.pin and case.pin.settings:  # opened from results, though a study holds it
                settings, case = case.pin.settings, replace(case, record=case.pin.record)
            rule = settings.partition if settings else PartitionRule()
            session.for_slide(
                "errors", partial(_errors, case, drawing, result, rule), partial(self._show_errors, result)
            )

    def _show_errors(self, result: SlideResult, overlay: Overlay | None) -> None:
        if overlay and result is self._session.result:
            self._overlays.put(overlay)
        else:
            self._overlays.remove(ERRORS)


def _errors(case: Case, drawing: Drawing, result: SlideResult, rule: PartitionRule) -> Overlay | None:
    """The sets are those that `evaluate` uses. None where outlines and label say nothing of any patch, or conflict."""
    try:
        covered = cover_of(
            drawing.outlines, case.classes, Patches(result.key, result.grid, result.cells, result.tumor_map.mpp), rule
        )
        tumor = is_tumor(case, outlined=bool(covered.any()))
    except HistoviewError:
        return None
    sets = partition(covered, tumor=tumor, exhaustive=drawing.complete, overlap=rule.overlap)
    return errors_overlay(result, sets) if sets.any() else None
