"""Marking tumour and benign tissue, and retraining with the marks."""

from qtpy.QtWidgets import QPushButton, QWidget

from histoview.gui.panels.teach.indexing import Indexing
from histoview.gui.panels.teach.picking import PickButton
from histoview.gui.panels.teach.retraining import Retraining
from histoview.gui.panels.teach.teaching import PREVIEW, Teaching
from histoview.gui.style.widgets import column, holding, label, row
from histoview.gui.workspace import Workspace

_USE = {
    "test": "This is a test slide. Marks on it change its own preview, and never training or the test figures.",
    "held-out": "This is a validation slide. Marks on it set the next model's thresholds; no network learns from them.",
    "": "This slide is in no split, so marks on it change the preview alone.",
}


class CorrectPage(QWidget):
    def __init__(self, workspace: Workspace, indexing: Indexing, teaching: Teaching) -> None:
        super().__init__()
        self._workspace, self._session = workspace, workspace.session
        self._indexing, self._teaching = indexing, teaching
        self.retraining = Retraining(workspace)
        self.tumor = PickButton(workspace, "Mark tumour", "to mark it as tumour", lambda at: teaching.mark("tumor", at))
        self.benign = PickButton(
            workspace, "Mark benign", "to mark it as benign", lambda at: teaching.mark("benign", at)
        )
        self.undo, self.retrain, self.compare = QPushButton("Undo"), QPushButton(), QPushButton("Compare the last two")
        self.retrain.setProperty("role", "primary")
        self.compare.setToolTip("Show the two newest models side by side on the test slides")
        self.summary, self.advice = label(wrap=True), label(role="muted", wrap=True)
        self.warning, self._plan = label(role="warning", wrap=True), label(role="muted", wrap=True)
        self._training = holding(column(label("A new model", "heading"), self._plan, row(self.retrain, self.compare)))
        marking = column(row(self.tumor, self.benign, self.undo), self.summary, self.advice, self.warning)
        self.setLayout(column(marking, None, self._training))
        self.undo.clicked.connect(workspace.review.undo)
        self.retrain.clicked.connect(self.retraining.retrain)
        self.compare.clicked.connect(self.retraining.compare_newest)
        for signal in (teaching.changed, indexing.changed, workspace.review.changed, self.retraining.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, study, retraining = self._session, self._session.slides.study, self.retraining
        for button in (self.tumor, self.benign):
            button.setEnabled(self._indexing.on_screen is not None and self._workspace.review.review is not None)
        self.undo.setEnabled(self._workspace.review.can_undo)
        tumor, benign = self._teaching.counts()
        self.summary.setText(f"Patches corrected so far: {tumor:,} tumour, {benign:,} benign.")
        if self._indexing.on_screen is None:
            self.advice.setText("Prepare this slide, with the button below, to mark it.")
        elif session.overlays.get(PREVIEW):
            self.advice.setText("The preview is a quick estimate from these marks. It changes no finding or result.")
        elif session.result and session.result.tumor_probability is not None:
            self.advice.setText("Mark where the model's map is wrong, and tissue like it is repainted at once.")
        else:
            self.advice.setText("Mark some tumour and some benign tissue, and a first map appears.")
        self.warning.setText(_USE.get(study.splits[session.case.name], "") if study and session.case else "")
        self._training.setVisible(study is not None)
        before = retraining.before
        kept = f" {before.path.stem} is kept, and both are shown on the test slides." if before else ""
        self._plan.setText(f"It learns from the outlines, the marks and the reviewed findings.{kept}")
        self.retrain.setText("Working…" if retraining.is_busy else "Retrain" if before else "Train")
        self.retrain.setEnabled(not retraining.is_busy)
        self.compare.setEnabled(len(retraining.models) > 1 and not retraining.is_busy)
