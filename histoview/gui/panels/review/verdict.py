"""The model's call on the slide, with every reason to doubt it right beside."""

from contextlib import suppress
from functools import partial

from qtpy.QtWidgets import QFrame

from histoview.encoders.model_file import ModelFile
from histoview.errors import SlideError
from histoview.gui.style.widgets import column, label, row
from histoview.gui.workspace import Workspace
from histoview.study.case import Case
from histoview.study.leakage import slides_seen
from histoview.study.prediction.results import Summary, percent


class Verdict(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._session, self._scoring = workspace, workspace.session, workspace.scoring
        self._asked_about: tuple[ModelFile | None, Case | None] = (None, None)
        self._seen = False
        self.setProperty("role", "verdict")
        self.call, self.mark = label(role="call", wrap=True), label("Unfamiliar", "badge")
        self.figures, self.doubts = label(role="muted", wrap=True), label(role="warning", wrap=True)
        for text in (self.call, self.doubts):
            text.setMinimumWidth(1)
        heading = row(self.call, self.mark)
        heading.setStretchFactor(self.call, 1)
        self.setLayout(column(heading, self.figures, self.doubts, margin=9, spacing=3))
        for signal in (self._session.case_changed, self._session.collection_changed, self._scoring.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        case = self._session.case
        summary = self._session.collection.summaries.get(case.name) if case else None
        self._ask_if_seen()
        self.setVisible(summary is not None)
        if summary is None:
            return
        self.call.setText(summary.call)
        self.mark.setVisible(summary.unfamiliar)
        for text, words in ((self.figures, _figures(summary)), (self.doubts, "\n".join(self._doubts(summary)))):
            text.setText(words)
            text.setVisible(bool(words))

    def _doubts(self, summary: Summary) -> list[str]:
        if not summary.has_result:
            return [summary.message, "This does not mean that the slide is benign."]
        blurred = summary.measures.get("blurred", 0)
        doubts = {
            "Out of date: the slide or its tissue has changed since.": self._scoring.is_stale(summary.name),
            "Unlike the slides that the model learnt from, so do not rely on it.": summary.unfamiliar,
            f"{percent(summary.unscored)} of the tissue was not scored, and may hold tumour.": summary.unscored,
            f"{blurred:.0%} of the tissue is out of focus.": blurred >= 0.05,
            "The model learnt from this slide or patient, so this flatters it.": self._seen,
        }
        return [text for text, holds in doubts.items() if holds]

    def _ask_if_seen(self) -> None:
        def done(seen: bool) -> None:
            self._seen = seen
            self._refresh()

        about = model, case = self._scoring.model, self._session.case
        if about != self._asked_about:
            self._asked_about, self._seen = about, False
            self._workspace.runner.run("seen", partial(_is_seen, model, case), done)


def _is_seen(model: ModelFile | None, case: Case | None) -> bool:
    with suppress(SlideError):
        return bool(model and case and slides_seen(model, [case]))
    return False


def _figures(summary: Summary) -> str:
    if summary.probability is None:
        return ""
    if not summary.rule:
        return f"Suggested by the model, at {percent(summary.probability)}" if summary.label else ""
    chance = f"Probability of tumour {percent(summary.probability)}"
    return f"{chance}\n{summary.message}" if summary.status == "ok" and summary.message else chance
