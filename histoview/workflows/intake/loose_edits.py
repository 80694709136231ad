"""What the user made on slides before they were in a study. It comes along when they join one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from histoview.errors import HistoviewError
from histoview.study.carrying import has_edits_among
from histoview.study.case import Case
from histoview.study.edits.homes import edited_images
from histoview.study.names import listed
from histoview.study.settings import SlideRecord


def bringing_outlines(records: Sequence[SlideRecord]) -> set[str]:
    """The names of those that have been drawn on."""
    names, edited = set(), edited_images() if records else set()
    for case in map(Case, records):
        with suppress(HistoviewError):
            if has_edits_among(case, edited) and case.is_edited:
                names.add(case.name)
    return names


def notes_on_loose_edits(records: Iterable[SlideRecord]) -> list[str]:
    edited = edited_images()
    brought = [each.name for each in records if has_edits_among(Case(each), edited) and Case(each).edits.exist]
    return [f"What you drew or reviewed in histoview comes along: {listed(brought, 10)}."] if brought else []
