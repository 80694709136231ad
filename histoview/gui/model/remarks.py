"""What the slide list says beside a model's result: that it is out of date, and the signer's conclusion."""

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
from histoview.study.confirmed import conclusion_of
from histoview.study.reviews import read_review

if TYPE_CHECKING:
    from histoview.gui.background import Runner


class Remarks:
    def __init__(
        self, session: Session, listing: Listing, scoring: Scoring, review: Reviewing, runner: "Runner"
    ) -> None:
        self._session, self._listing, self._scoring, self._review = session, listing, scoring, review
        self._runner = runner
        self._signed: dict[str, str] = {}
        self._cases: tuple[Case, ...] = ()
        session.collection_changed.connect(self._look_up)
        scoring.changed.connect(self._tell)
        review.changed.connect(self._follow_review)

    def _look_up(self) -> None:
        collection = self._session.collection
        if collection.cases is not self._cases:
            self._cases, self._signed = collection.cases, {}
            self._follow_review()
            self._runner.run("sign-offs", partial(_conclusions, self._cases), self._take)

    def _take(self, signed: dict[str, str]) -> None:
        self._signed = signed | self._signed
        self._tell()

    def _follow_review(self) -> None:
        if self._session.case and self._review.review:
            self._signed[self._session.case.name] = conclusion_of(self._review.review)
        self._tell()

    def _tell(self) -> None:
        stale = frozenset(filter(self._scoring.is_stale, self._scoring.asked))
        self._listing.set_remarks(stale, {name: said for name, said in self._signed.items() if said})


def _conclusions(cases: Iterable[Case]) -> dict[str, str]:
    signed = {}
    for case in cases:
        with suppress(HistoviewError):
            signed[case.name] = conclusion_of(read_review(case))
    return signed
