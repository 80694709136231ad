"""What the user drew on slides before they were in a study. It comes along when they join one."""

from collections.abc import Iterable
from pathlib import Path

from histoview.study.case import Case, loose_edits_folder
from histoview.study.names import listed
from histoview.study.settings import SlideRecord


def brings_outlines(record: SlideRecord) -> bool:
    """Not if they would hide an outline file that they did not begin as."""
    loose = _loose(record)
    return loose is not None and loose.is_edited and not loose.hides_imported


def notes_on_loose_edits(records: Iterable[SlideRecord]) -> list[str]:
    drawn = [record for record in records if (loose := _loose(record)) and loose.is_edited]
    notes = []
    if brought := [record.name for record in drawn if brings_outlines(record)]:
        notes.append(f"The outlines that you drew in histoview come along: {listed(brought, 10)}.")
    if left := [record.name for record in drawn if record.name not in brought]:
        notes.append(f"These have an outline file, which is used in place of what you drew: {listed(left, 10)}.")
    return notes


def bring_along(case: Case) -> None:
    """Copy them into the study, unless it has edits of its own for the slide."""
    if brings_outlines(case.record) and not case.is_edited:
        case.copy_drawing(_folder(case.record))


def _folder(record: SlideRecord) -> Path:
    return loose_edits_folder(record.identity or "")


def _loose(record: SlideRecord) -> Case | None:
    return Case(record, _folder(record)) if record.identity else None
