"""What the user made on slides before they were in a study. It comes along when they join one."""

from collections.abc import Iterable
from contextlib import suppress

from histoview.errors import HistoviewError
from histoview.study.carrying import has_edits_among
from histoview.study.case import Case
from histoview.study.edits.homes import edited_images
from histoview.study.names import listed
from histoview.study.settings import SlideRecord


def brings_outlines(record: SlideRecord) -> bool:
    with suppress(HistoviewError):
        return record.path is not None and Case(record).is_edited
    return False


def notes_on_loose_edits(records: Iterable[SlideRecord]) -> list[str]:
    edited = edited_images()
    brought = [each.name for each in records if has_edits_among(Case(each), edited) and Case(each).edits.exist]
    return [f"What you drew or reviewed in histoview comes along: {listed(brought, 10)}."] if brought else []
