"""The versions of a slide's edits that can be got back, those that were set aside included."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from shapely import affinity

from histoview.errors import HistoviewError
from histoview.outlines.reading import read_outlines
from histoview.study.case import Case
from histoview.study.edits.kinds import OUTLINES, Drawing
from histoview.study.edits.slide_edits import SlideEdits
from histoview.study.edits.store import Kind, Store, Version
from histoview.study.reviews import Review, stores

_Factors = tuple[float, float]
_AS_IT_IS: _Factors = (1, 1)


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
    factors = _factors(edits)
    found = [
        version
        for its in (edits, *edits.set_aside())
        for store, own in zip(stores(its), stores(edits), strict=True)
        for version in _versions(store, own, factors.get(its.image, _AS_IT_IS), is_set_aside=its is not edits)
    ]
    found.sort(key=lambda each: datetime.fromisoformat(each.when), reverse=True)
    if file := edits.outline_file:
        is_set_aside = edits.imported is None
        is_present = not is_set_aside and edits.outlines.present() is None
        is_in_pixels = file.suffix.lower() != ".ndpa"
        made_for = sorted(edits.images_outlined_by_file()) if is_set_aside and is_in_pixels else []
        by = factors.get(made_for[0], _AS_IT_IS) if made_for else _AS_IT_IS
        summary = f"Outlines: the file {file.name}{_told(by)}"
        found.append(EarlierVersion(OUTLINES, "", "", summary, partial(_file, edits, by), is_present, is_set_aside))
    return found


def _factors(edits: SlideEdits) -> dict[str, _Factors]:
    """From the pixels of each image that the slide has had to those of the present one, where that is known."""
    if not (scales := {image: scale for image in edits.other_images() if (scale := edits.scale_of(image))}):
        return {}
    with edits.frame() as slide:
        return {image: scale.factors_to(slide) for image, scale in scales.items()} if slide else {}


def _told(factors: _Factors) -> str:
    return f", scaled by {factors[0]:.3g} to fit this scan" * (factors != _AS_IT_IS)


def _scaled(state: Any, factors: _Factors) -> Any:
    """The state of any kind of edit."""

    def each(things: tuple) -> tuple:
        return tuple(replace(it, geometry=affinity.scale(it.geometry, *factors, origin=(0, 0))) for it in things)

    if factors == _AS_IT_IS or state is None:
        return state
    if isinstance(state, Drawing):
        return replace(state, outlines=each(state.outlines))
    if isinstance(state, Review):
        return replace(state, decisions=each(state.decisions))
    return each(state) if isinstance(state, tuple) else state / factors[0]


def _versions(store: Store, own: Store, factors: _Factors, *, is_set_aside: bool) -> Iterator[EarlierVersion]:
    """Each state once. A damaged version is passed over."""
    present = None
    with suppress(HistoviewError):
        present = store.present()
    versions = [*(each[-1] for each in store.sources if each), *store.versions(), *filter(None, [present])]
    latest = {each.digest: each for each in versions}
    for version in sorted(latest.values(), key=lambda each: (each.time, each.number), reverse=True):
        with suppress(HistoviewError):
            header = version.header()
            summary = f"{store.kind.title.capitalize()}: {header['summary']}{_told(factors)}"
            fetch, is_present = partial(_fetch, own, version, factors), version is present and not is_set_aside
            yield EarlierVersion(store.kind, header["when"], header["who"], summary, fetch, is_present, is_set_aside)


def _fetch(own: Store, version: Version, factors: _Factors) -> Any:
    state = _scaled(version.load(), factors)
    own.keep_present()
    return state


def _file(edits: SlideEdits, factors: _Factors) -> Drawing:
    """One that has to be scaled stays set aside: its scaled outlines become edits."""
    edits.outlines.keep_present()
    if edits.outline_file and factors != _AS_IT_IS:
        with edits.frame() as slide:
            outlines = read_outlines(edits.outline_file, slide, edits.record.offset).outlines
        return _scaled(Drawing(outlines, edits.record.exhaustive is not False), factors)
    edits.accept_outline_file()
    return edits.imported_drawing()
