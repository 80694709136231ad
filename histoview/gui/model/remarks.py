"""What the slide list says of a slide beyond the model's result: that this is out of date, or signed off."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from histoview.errors import HistoviewError
from histoview.gui.model.listing import Listing
from histoview.gui.model.reviewing import Reviewing
from histoview.gui.model.scoring import Scoring
from histoview.gui.model.session import Session
from histoview.study.case import Case
from histoview.study.teaching.reviews import read_review

if TYPE_CHECKING:
    from histoview.gui.background import Runner


class Remarks:
    """Finding a loose slide's review means reading the slide, so all are looked up only in a study or with results."""

    def __init__(
        self, session: Session, listing: Listing, scoring: Scoring, review: Reviewing, runner: "Runner"
    ) -> None:
        self._session, self._listing, self._scoring, self._review = session, listing, scoring, review
        self._runner = runner
        self._signed: dict[str, bool] = {}
        self._cases: tuple[Case, ...] = ()
        self._looked_up = False
        session.collection_changed.connect(self._look_up)
        scoring.changed.connect(self._tell)
        review.changed.connect(self._follow_review)

    def _look_up(self) -> None:
        collection = self._session.collection
        if collection.cases is not self._cases:
            self._runner.cancel("sign-offs")
            self._cases, self._signed, self._looked_up = collection.cases, {}, False
            self._follow_review()
        if (collection.study or collection.summaries) and not self._looked_up:
            self._looked_up = True
            self._runner.run("sign-offs", partial(_signed_off, self._cases), self._take)

    def _take(self, signed: dict[str, bool]) -> None:
        self._signed = signed | self._signed
        self._tell()

    def _follow_review(self) -> None:
        if self._session.case and self._review.review:
            self._signed[self._session.case.name] = self._review.review.is_signed_off
        self._tell()

    def _tell(self) -> None:
        stale = frozenset(filter(self._scoring.is_stale, self._scoring.asked))
        self._listing.set_remarks(stale, frozenset(name for name, signed in self._signed.items() if signed))


def _signed_off(cases: Iterable[Case]) -> dict[str, bool]:
    signed = {}
    for case in cases:
        with suppress(HistoviewError):
            signed[case.name] = read_review(case).is_signed_off
    return signed
