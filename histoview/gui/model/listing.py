"""The slide list as the user has searched and sorted it."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from psygnal import Signal

from histoview.errors import HistoviewError
from histoview.gui.background import Runner
from histoview.gui.model.reviewing import Reviewing
from histoview.gui.model.scoring import Scoring
from histoview.gui.model.session import Session
from histoview.study.case import Case
from histoview.study.confirmed import conclusion_of
from histoview.study.reviews import read_review
from histoview.workflows.interface.results import Summary


@dataclass(frozen=True)
class Row:
    case: Case
    summary: Summary | None
    is_stale: bool = False
    conclusion: str = ""
    """The signer's, while their sign-off holds."""
    split: str = ""

    @property
    def label(self) -> str:
        return self.case.record.label or ""

    @property
    def facts(self) -> str:
        """What people have said of it."""
        return " · ".join(filter(None, (self.conclusion and f"✓ {self.conclusion}", self.label, self.split)))

    @property
    def needs_attention(self) -> bool:
        """The model failed on the slide or on part of it, or has seen nothing like it, or is out of date."""
        return self.summary is not None and (self.summary.urgency[0] or self.is_stale)

    @property
    def is_flagged(self) -> bool:
        return self.summary is not None and self.summary.is_flagged

    @property
    def verdict(self) -> str:
        """The model's. It is named as such wherever it could be taken for a person's."""
        if (summary := self.summary) is None:
            return ""
        whose = "model: " * bool(self.conclusion or summary.call == summary.label)
        call = f"{whose}{summary.call} {summary.shown_probability}".strip()
        return " · ".join(filter(None, ("out of date" * self.is_stale, call, summary.causes)))

    @property
    def urgency(self) -> tuple[float, ...]:
        return self.summary.urgency if self.summary else (0, 0, -1)

    @cached_property
    def natural_name(self) -> str:
        """Sorts slide 2 before slide 10."""
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), self.case.name.casefold())

    @cached_property
    def searchable(self) -> str:
        signed = "signed off" * bool(self.conclusion)
        return f"{self.case.name} {signed} {self.facts} {self.verdict} {self.case.record.patient or ''}".casefold()


ORDERS: dict[str, Callable[[Row], Any]] = {
    "Name": lambda row: row.natural_name,
    "Label": lambda row: (not row.label, row.label.casefold(), row.natural_name),
    "Probability": lambda row: ([-part for part in row.urgency], row.natural_name),
}


class Listing:
    """Sorts by probability when results first arrive, and then as the user chooses."""

    changed = Signal()

    def __init__(self, session: Session, scoring: Scoring, review: Reviewing, runner: Runner) -> None:
        self.rows: list[Row] = []
        self.search, self.order = "", "Name"
        self._session, self._scoring, self._review, self._runner = session, scoring, review, runner
        self._all: list[Row] = []
        self._had_results = False
        self._stale: frozenset[str] = frozenset()
        self._conclusions: dict[str, str] = {}
        self._cases: tuple[Case, ...] = ()
        session.slides.changed.connect(self._follow_slides)
        scoring.changed.connect(self._follow_scoring)
        review.changed.connect(self._follow_review)

    @property
    def current(self) -> int | None:
        return next((index for index, row in enumerate(self.rows) if row.case is self._session.case), None)

    def set_search(self, text: str) -> None:
        self.search = text
        self._filter()

    def set_order(self, order: str) -> None:
        self.order = order
        self._all.sort(key=ORDERS[order])
        self._filter()

    def step(self, by: int) -> None:
        """Show the next or the previous slide."""
        index = 0 if (current := self.current) is None else current + by
        if 0 <= index < len(self.rows):
            self._session.show(self.rows[index].case)

    def _follow_slides(self) -> None:
        def take(stored: dict[str, str]) -> None:
            self._conclusions = stored | self._conclusions
            self._reload()

        if (cases := self._session.slides.cases) is not self._cases:
            self._cases, self._conclusions = cases, {}
            self._follow_review()
            self._runner.run((self, "sign-offs"), partial(_conclusions, cases), take)
        self._reload()

    def _follow_scoring(self) -> None:
        if (stale := frozenset(filter(self._scoring.is_stale, self._scoring.asked))) != self._stale:
            self._stale = stale
            self._reload()

    def _follow_review(self) -> None:
        if (case := self._session.case) and (review := self._review.review):
            before, self._conclusions[case.name] = self._conclusions.get(case.name, ""), conclusion_of(review)
            if self._conclusions[case.name] != before:
                self._reload()

    def _reload(self) -> None:
        slides = self._session.slides
        summaries, splits = slides.collection.summaries, slides.study.splits if slides.study else {}
        self._all = [
            Row(
                case,
                summaries.get(case.name),
                case.name in self._stale,
                self._conclusions.get(case.name, ""),
                splits.get(case.name, "").replace("held-out", "validation"),
            )
            for case in slides.cases
        ]
        has_results, had_results = bool(summaries), self._had_results
        self._had_results = has_results
        if self._session.case is None:
            self.search = ""
        self.set_order(self.order if has_results == had_results else "Probability" if has_results else "Name")
        if self._session.case is None:
            self.step(0)

    def _filter(self) -> None:
        words = self.search.casefold().split()
        self.rows = [row for row in self._all if all(word in row.searchable for word in words)]
        self.changed.emit()


def _conclusions(cases: Iterable[Case]) -> dict[str, str]:
    signed = {}
    for case in cases:
        with suppress(HistoviewError):
            signed[case.name] = conclusion_of(read_review(case))
    return signed
