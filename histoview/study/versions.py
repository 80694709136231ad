"""The versions of a slide's edits that can be got back, those that were set aside included."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from histoview.errors import HistoviewError
from histoview.study.case import Case
from histoview.study.edits.kinds import OUTLINES, Drawing
from histoview.study.edits.slide_edits import SlideEdits
from histoview.study.edits.store import Kind, Store, Version
from histoview.study.reviews import stores


@dataclass(frozen=True)
class EarlierVersion:
    """`fetch` gives its state, in order to restore it: the present one is then kept for good."""

    kind: Kind
    when: str
    who: str
    summary: str
    fetch: Callable[[], Any]
    is_present: bool = False
    is_set_aside: bool = False

    @property
    def remark(self) -> str:
        return "set aside: another image" if self.is_set_aside else "current" * self.is_present


def earlier_versions(case: Case) -> list[EarlierVersion]:
    """The newest first, and then the outline file."""
    edits = case.edits
    found = [
        version
        for its in (edits, *edits.set_aside())
        for store, own in zip(stores(its), stores(edits), strict=True)
        for version in _versions(store, own, is_set_aside=its is not edits)
    ]
    found.sort(key=lambda each: datetime.fromisoformat(each.when), reverse=True)
    if file := edits.outline_file:
        is_set_aside = edits.imported is None
        is_present = not is_set_aside and edits.outlines.present() is None
        summary = f"Outlines: the file {file.name}"
        found.append(EarlierVersion(OUTLINES, "", "", summary, partial(_file, edits), is_present, is_set_aside))
    return found


def _versions(store: Store, own: Store, *, is_set_aside: bool) -> Iterator[EarlierVersion]:
    """Each state once. A damaged version is passed over."""
    present = None
    with suppress(HistoviewError):
        present = store.present()
    versions = [*(each[-1] for each in store.sources if each), *store.versions(), *filter(None, [present])]
    latest = {each.digest: each for each in versions}
    for version in sorted(latest.values(), key=lambda each: (each.time, each.number), reverse=True):
        with suppress(HistoviewError):
            header = version.header()
            summary = f"{store.kind.title.capitalize()}: {header['summary']}"
            fetch, is_present = partial(_fetch, own, version), version is present and not is_set_aside
            yield EarlierVersion(store.kind, header["when"], header["who"], summary, fetch, is_present, is_set_aside)


def _fetch(own: Store, version: Version) -> Any:
    state = version.load()
    own.keep_present()
    return state


def _file(edits: SlideEdits) -> Drawing:
    edits.outlines.keep_present()
    edits.accept_outline_file()
    return edits.imported_drawing()
