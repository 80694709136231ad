"""The review of the slide on screen: its decisions and sign-off, with undo, saved as they are made."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from psygnal import Signal

from histoview.gui.model.history import History
from histoview.gui.model.messages import Messages
from histoview.gui.model.session import Session
from histoview.study.case import Case
from histoview.study.teaching.reviews import Decision, Origin, Review, SignOff, Verdict, now, read_review, save_review

if TYPE_CHECKING:
    from histoview.gui.background import Runner


class Reviewing(History[Review]):
    """`review` is None while there is nothing to decide on: no slide is open, or its review could not be read.

    `edited` follows every change by the user, undo included; `changed` also follows a load; `saved` names the
    slide whose change has reached the disk. `selected` is the position of the decision whose outline is in hand.
    """

    changed = Signal()
    edited = Signal()
    saved = Signal(str)
    selection_changed = Signal()

    def __init__(self, session: Session, runner: "Runner", messages: Messages, who: str) -> None:
        super().__init__()
        self.review: Review | None = None
        self.selected: int | None = None
        self.who = who
        self._session, self._runner, self._messages = session, runner, messages
        self._histories: dict[Path, tuple[Review, list[Review], list[Review]]] = {}
        self._unsaved: dict[Path, tuple[Case, Review]] = {}
        session.slide_changed.connect(self._load)

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return self.review.decisions if self.review else ()

    @property
    def selected_outline(self) -> Decision | None:
        return None if self.selected is None else self.decisions[self.selected]

    def add(
        self, geometry: shapely.Geometry, verdict: Verdict, origin: Origin, instead_of: Iterable[Decision] = ()
    ) -> None:
        """Decide on an area, as one step to undo."""
        self._decide((*self._without(instead_of), Decision(geometry, verdict, origin, self.who)))

    def remove(self, decisions: Iterable[Decision]) -> None:
        self._decide(self._without(decisions))

    def amend(self, *, geometry: shapely.Geometry) -> None:
        """Reshape the selected outline, which from then on counts as drawn."""
        if (selected := self.selected) is not None:
            decisions = list(self.decisions)
            decisions[selected] = replace(
                decisions[selected], geometry=geometry, origin="drawn", who=self.who, when=now()
            )
            self._decide(tuple(decisions), selected)

    def delete(self) -> None:
        if outline := self.selected_outline:
            self.remove([outline])

    def sign_off(self, note: str, conclusion: str = "", undecided: int = 0) -> None:
        signed = SignOff(note, self.who, conclusion=conclusion, undecided=undecided)
        self._commit(Review(self.decisions, signed), self.selected)

    def select(self, index: int | None) -> None:
        if index != self.selected:
            self.selected = index
            self.selection_changed.emit()

    def outline_at(self, point: np.ndarray, reach: float) -> int | None:
        """The latest accepted or drawn lesion that holds `point` or passes within `reach` of it."""
        lesions = [each.geometry if each.is_lesion else None for each in self.decisions]
        near = np.flatnonzero(shapely.dwithin(np.array(lesions, object), shapely.Point(point), reach))
        return int(near[-1]) if len(near) else None

    def save_now(self) -> None:
        """Before quitting: write whatever is not yet on disk, and raise if that cannot be done."""
        self._runner.wait_for_writes()
        for edits, (case, review) in list(self._unsaved.items()):
            save_review(case, review)
            del self._unsaved[edits]

    def _without(self, decisions: Iterable[Decision]) -> tuple[Decision, ...]:
        gone = set(map(id, decisions))
        return tuple(each for each in self.decisions if id(each) not in gone)

    def _decide(self, decisions: tuple[Decision, ...], selected: int | None = None) -> None:
        if self.review and decisions != self.decisions:
            self._commit(self.review.deciding(decisions), selected)

    def _commit(self, review: Review, selected: int | None) -> None:
        if self.review:
            self._record(self.review)
            self._keep(review, selected)

    def _travel(self, source: list[Review], destination: list[Review]) -> None:
        if source and self.review:
            destination.append(self.review)
            review = source.pop()
            self._keep(review, self.selected if len(review.decisions) == len(self.decisions) else None)

    def _keep(self, review: Review, selected: int | None) -> None:
        """A review that could not be saved is held, and tried again with the next change and on quitting."""
        case = self._session.case
        assert case is not None
        self._unsaved[case.edits] = (case, review)
        self._histories[case.edits] = (review, self._past, self._future)

        def done(_: object) -> None:
            self._unsaved.pop(case.edits, None)
            self.saved.emit(case.name)

        self._runner.run(("save review", case.edits), partial(save_review, case, review), done, in_order=True)
        self._become(review, selected)
        self.edited.emit()

    def _become(self, review: Review | None, selected: int | None = None) -> None:
        self.review, self.selected = review, selected
        self.changed.emit()
        self.selection_changed.emit()

    def _load(self) -> None:
        """Coming back to a slide brings back its undo history, unless something else has changed its review."""
        self._runner.cancel("review")
        self._past, self._future = [], []
        self._become(None)
        if not ((case := self._session.case) and self._session.slide):
            return

        def done(review: Review) -> None:
            review = self._unsaved.get(case.edits, (case, review))[1]
            left_as, past, future = self._histories.get(case.edits, (None, [], []))
            if left_as == review:
                self._past, self._future = past, future
            self._become(review)

        failed = partial(self._messages.error, about_slide=True)
        self._runner.run("review", partial(read_review, case), done, failed, in_order=True)
