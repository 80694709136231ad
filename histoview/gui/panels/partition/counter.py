"""The partition of every slide of the open study, kept current in the background, the slide on screen first."""

import time
from collections import Counter
from dataclasses import replace
from functools import partial

from psygnal import Signal

from histoview.errors import HistoviewError
from histoview.gui.workspace import Workspace
from histoview.outlines.classes import UnknownClassError
from histoview.study.case import Case
from histoview.study.study import Study
from histoview.workflows.patching.partition import SlidePartition, partition_slide, total_counts

Outcome = SlidePartition | HistoviewError

_SECONDS_A_BATCH = 0.2


class PartitionCounter:
    """It works only while `active`. A slide keeps its last outcome until it has been counted again."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.active = False
        self._runner, self._session, self._messages = workspace.runner, workspace.session, workspace.messages
        self._overlap = 0.0
        self._counted_from: dict[str, tuple] = {}
        self._edits: Counter[str] = Counter()
        self._counting = False
        self._session.slides.opened.connect(self._forget)
        self._session.slides.changed.connect(self._advance)
        self._session.documents.saved.connect(self.recount)

    @property
    def waiting(self) -> list[Case]:
        """The slides whose outcome is missing or out of date."""
        study = self._session.slides.study
        return [c for c in study.cases if self._counted_from.get(c.name) != self._inputs(study, c)] if study else []

    @property
    def on_screen(self) -> Outcome | None:
        return self.outcomes.get(self._session.case.name) if self._session.case else None

    def counts(self) -> dict[str, int]:
        return total_counts(each for each in self.outcomes.values() if isinstance(each, SlidePartition))

    def faults(self) -> dict[str, HistoviewError]:
        return {name: each for name, each in self.outcomes.items() if isinstance(each, HistoviewError)}

    def unknown_classes(self) -> list[str]:
        faults = [fault for fault in self.faults().values() if isinstance(fault, UnknownClassError)]
        return sorted({name for fault in faults for name in fault.classes})

    def set_active(self, active: bool) -> None:
        """Other panels and programs may have changed files meanwhile. What they left alone comes from the cache."""
        self.active = active
        if active:
            self._counted_from.clear()
            self._advance()

    def set_overlap(self, overlap: float) -> None:
        """This needs no file, so it is done at once."""
        if overlap != self._overlap:
            self._overlap = overlap
            self.outcomes = {name: self._at_overlap(outcome) for name, outcome in self.outcomes.items()}
            self.changed.emit()

    def recount(self, name: str) -> None:
        self._edits[name] += 1
        self._advance()

    def _forget(self) -> None:
        self._runner.cancel(self)
        self.outcomes, self._counted_from, self._counting = {}, {}, False
        self._advance()

    def _at_overlap(self, outcome: Outcome) -> Outcome:
        return replace(outcome, overlap=self._overlap) if isinstance(outcome, SlidePartition) else outcome

    def _inputs(self, study: Study, case: Case) -> tuple:
        settings = study.settings
        rules = settings.patches, settings.tissue_sensitivity, settings.partition.shape, settings.classes
        return study.folder, case.record, self._edits[case.name], rules

    def _advance(self) -> None:
        study, shown = self._session.slides.study, self._session.case
        cases = study.cases if study else ()
        self.outcomes = {case.name: self.outcomes[case.name] for case in cases if case.name in self.outcomes}
        if study and self.active and not self._counting and (waiting := self.waiting):
            self._counting = True
            batch = [case for case in waiting if shown and case.name == shown.name] or waiting
            inputs = {case.name: self._inputs(study, case) for case in batch}
            self._runner.run(self, partial(_partition_some, study, batch), partial(self._take, inputs), self._fail)
        self.changed.emit()

    def _take(self, inputs: dict[str, tuple], found: dict[str, Outcome]) -> None:
        self._counting = False
        for name, outcome in found.items():
            self.outcomes[name], self._counted_from[name] = self._at_overlap(outcome), inputs[name]
        self._advance()

    def _fail(self, error: Exception) -> None:
        self._counting = False
        self._messages.error(error)


def _partition_some(study: Study, cases: list[Case]) -> dict[str, Outcome]:
    """As many as a moment allows, so that a change of slide or setting is soon heard."""
    found: dict[str, Outcome] = {}
    deadline = time.monotonic() + _SECONDS_A_BATCH
    for case in cases:
        try:
            found[case.name] = partition_slide(study, case)
        except HistoviewError as fault:
            found[case.name] = fault.with_traceback(None)
        if time.monotonic() > deadline:
            break
    return found
