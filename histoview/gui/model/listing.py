"""The slide list as the user has searched and sorted it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psygnal import Signal

from histoview.gui.model.session import Session
from histoview.study.case import Case
from histoview.study.prediction.results import Summary


@dataclass(frozen=True)
class Row:
    case: Case
    summary: Summary | None
    is_stale: bool = False
    is_signed_off: bool = False

    @property
    def label(self) -> str:
        return self.case.record.label or ""

    @property
    def facts(self) -> str:
        """What people have said of it."""
        return " · ".join(filter(None, ("✓ signed off" * self.is_signed_off, self.label, self.case.record.split)))

    @property
    def needs_attention(self) -> bool:
        """The model failed on the slide or on part of it, or has seen nothing like it, or is out of date."""
        return self.summary is not None and (self.summary.urgency[0] or self.is_stale)

    @property
    def is_flagged(self) -> bool:
        return self.summary is not None and self.summary.urgency[1]

    @property
    def verdict(self) -> str:
        if self.summary is None:
            return ""
        probability = "" if self.summary.probability is None else f"{self.summary.probability:.2f}"
        call = " ".join(filter(None, (self.summary.label, probability)))
        if self.summary.rule:  # a detector's probability is of tumour, whatever its call
            call = f"{'flagged, ' * self.is_flagged}risk {probability}"
        elif call and not self.needs_attention:
            call = f"model: {call}"
        status = "" if self.summary.status == "ok" else self.summary.status
        return " · ".join(
            filter(None, ("out of date" * self.is_stale, status, "unfamiliar" * self.summary.unfamiliar, call))
        )

    @property
    def urgency(self) -> tuple[float, ...]:
        return self.summary.urgency if self.summary else (0, 0, -1)

    @cached_property
    def natural_name(self) -> str:
        """Sorts slide 2 before slide 10."""
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), self.case.name.casefold())

    @cached_property
    def searchable(self) -> str:
        return f"{self.case.name} {self.facts} {self.verdict} {self.case.record.patient or ''}".casefold()


ORDERS: dict[str, Callable[[Row], Any]] = {
    "Name": lambda row: row.natural_name,
    "Label": lambda row: (not row.label, row.label.casefold(), row.natural_name),
    "Risk": lambda row: ([-part for part in row.urgency], row.natural_name),
}


class Listing:
    """Sorts by risk when results first arrive, and then as the user chooses."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        self.rows: list[Row] = []
        self.search, self.order = "", "Name"
        self._session = session
        self._all: list[Row] = []
        self._had_results = False
        self._stale: frozenset[str] = frozenset()
        self._signed_off: frozenset[str] = frozenset()
        session.collection_changed.connect(self._reload)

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

    def set_remarks(self, stale: frozenset[str], signed_off: frozenset[str]) -> None:
        """Name the slides whose result is out of date, and those that are signed off."""
        if (stale, signed_off) != (self._stale, self._signed_off):
            self._stale, self._signed_off = stale, signed_off
            self._reload()

    def step(self, by: int) -> None:
        """Show the next or the previous slide."""
        index = 0 if (current := self.current) is None else current + by
        if 0 <= index < len(self.rows):
            self._session.show(self.rows[index].case)

    def _reload(self) -> None:
        collection = self._session.collection
        self._all = [
            Row(case, collection.summaries.get(case.name), case.name in self._stale, case.name in self._signed_off)
            for case in collection.cases
        ]
        has_results, had_results = bool(collection.summaries), self._had_results
        self._had_results = has_results
        if self._session.case is None:
            self.search = ""
        self.set_order(self.order if has_results == had_results else "Risk" if has_results else "Name")
        if self._session.case is None:
            self.step(0)

    def _filter(self) -> None:
        words = self.search.casefold().split()
        self.rows = [row for row in self._all if all(word in row.searchable for word in words)]
        self.changed.emit()
