"""The tumour percentage of the slide, and of a region that the user draws or selects."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import shapely
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QWidget

from histoview.errors import HistoviewError
from histoview.gui.canvas.outline_painter import draw_geometry
from histoview.gui.model.tools import Trace
from histoview.gui.model.units import figure
from histoview.gui.model.view import Viewport
from histoview.gui.style.settings import push_button
from histoview.gui.style.widgets import column, label, row
from histoview.gui.workspace import Workspace
from histoview.study.reviews import Decision
from histoview.workflows.prediction.tumor_percentage import TumorMeter, TumorPercentage, may_be_shown

TOOL = "region"
_HINT = "Drag around the region to measure, and let go to close it. It is not saved."
_MEANING = "By area, not by cells. Rejected findings are left out, and the lesions that you draw count."


class PercentageView(QWidget):
    """A drawn region is not an outline, so it never reaches training. A selected outline takes its place."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._session = workspace, workspace.session
        self._meter: TumorMeter | None = None
        self._drawn: shapely.Geometry | None = None
        self._asked: object = None
        self.whole, self.part = label(wrap=True), label(wrap=True)
        self.button = push_button(
            "Region…", self._press, "Measure a region. You can also select an outline.", "compact"
        )
        top = row(self.whole, self.button)
        top.setStretchFactor(self.whole, 1)
        self.setLayout(column(top, self.part, spacing=2))
        self.hide()
        workspace.toolbox.tools[TOOL] = Trace(_HINT, self._set_region, ends_on_release=True)
        self._session.result_changed.connect(self._take_result)
        self._session.case_changed.connect(self._forget_region)
        for signal in (workspace.review.changed, self._session.editor.selection_changed):
            signal.connect(self._measure)
        self._session.documents.saved.connect(self._follow_tissue)
        self._take_result()

    def paint_region(self, painter: QPainter, port: Viewport) -> None:
        if self._drawn:
            draw_geometry(painter, port, self._drawn, "white")

    def _press(self) -> None:
        if self._drawn:
            self._set_region(None)
        else:
            self._workspace.toolbox.choose(TOOL)
            self._workspace.slide_focus_wanted.emit()

    def _forget_region(self) -> None:
        if self._drawn:
            self._set_region(None)

    def _set_region(self, area: shapely.Geometry | None) -> None:
        self._drawn = area
        self.button.setText("Clear" if area else "Region…")
        if area:
            self._workspace.toolbox.choose("move")
            self._session.editor.select(None)
        self._measure()
        self._workspace.repaint()

    def _follow_tissue(self) -> None:
        if self._tissue != self._session.documents.tissue.state:
            self._take_result()

    def _take_result(self) -> None:
        result, case = self._session.result, self._session.documents.case
        self._meter = TumorMeter(result, case) if result and case and may_be_shown(result) else None
        self._tissue = self._session.documents.tissue.state
        self.hide()
        self._measure()

    def _measure(self) -> None:
        outline, decisions = self._session.editor.selected_outline, self._workspace.review.decisions
        region, name = (
            (outline.geometry, "the outline") if outline and outline.has_area else (self._drawn, "the region")
        )
        if (asked := (self._meter, id(region), decisions)) == self._asked:
            return
        self._asked = asked
        if self._meter:
            work = partial(_measured, self._meter, region, decisions)
            self._workspace.runner.run(self, work, partial(self._show, name))
        else:
            self._workspace.runner.cancel(self)

    def _show(self, name: str, measured: list[TumorPercentage]) -> None:
        self.setVisible(bool(measured))
        self.part.setVisible(len(measured) > 1)
        for text, where, its in zip((self.whole, self.part), ("the tissue", name), measured, strict=False):
            what = "Suspected" if its.undecided else "Tumour"
            scored = " that was scored" * bool(its.unscored_mm2)
            text.setText(
                f"No scored tissue in {where}" if its.percent is None else f"{what}: {its.text} of {where}{scored}"
            )
            text.setToolTip(f"{figure(its.tumor_mm2)} of {figure(its.tissue_mm2)} mm² of tissue.\n{_MEANING}")


def _measured(
    meter: TumorMeter, region: shapely.Geometry | None, decisions: Sequence[Decision]
) -> list[TumorPercentage]:
    """Nothing if the result has no map of tumour, or the overlay has already said that its file cannot be read."""
    with suppress(HistoviewError):
        return [meter.measure(None, decisions), *([meter.measure(region, decisions)] if region else [])]
    return []
