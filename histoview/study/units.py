"""Which slides must stay on one side of every split: those of one patient, and copies of one image."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from histoview.errors import first_faults
from histoview.slides.perceptual import near_duplicates
from histoview.study.patients import patient_key
from histoview.study.settings import SlideRecord

_PATIENT, _IMAGE = "are of one patient", "are the same image"


@dataclass(frozen=True)
class Leak:
    """Two slides that belong together, and are in different parts of the study."""

    first: SlideRecord
    second: SlideRecord
    why: str


def units(records: Sequence[SlideRecord]) -> dict[str, str]:
    """What each slide is dealt with: its patient, and any other patient who has a copy of one of their images."""
    joined: dict[str, str] = {}

    def root(person: str) -> str:
        while person in joined:
            person = joined[person]
        return person

    for _, alike in _alike(records):
        first, *others = sorted({root(record.person) for record in alike})
        joined |= dict.fromkeys(others, first)
    return {record.name: root(record.person) for record in records}


def copies(records: Sequence[SlideRecord]) -> list[tuple[str, ...]]:
    """The names of slides that are of one image."""
    return sorted({tuple(sorted(record.name for record in alike)) for why, alike in _alike(records) if why == _IMAGE})


def leaks(records: Sequence[SlideRecord], parts: Mapping[str, str] | None = None) -> list[Leak]:
    """`parts` gives each slide's part of the study, if that is not its record's split."""
    found: dict[tuple[str, str], Leak] = {}
    for why, alike in _alike(records):
        sides = {side: record for record in alike if (side := parts[record.name] if parts else record.split)}
        if len(sides) > 1:
            first, second, *_ = (sides[side] for side in sorted(sides, key=lambda side: side != "train"))
            found.setdefault((first.name, second.name), Leak(first, second, why))
    return list(found.values())


def describe(found: Sequence[Leak], records: Sequence[SlideRecord]) -> str:
    """Leaks between train and test, and the way to mend them."""

    def told(leak: Leak) -> str:
        spellings = dict.fromkeys(filter(None, (leak.first.patient, leak.second.patient)))
        who = f" ({' and '.join(spellings)})" if leak.why == _PATIENT and spellings else ""
        return f"{leak.first.name} (train) and {leak.second.name} (test) {leak.why}{who}"

    unit = units(records)
    leaking = {unit[leak.first.name] for leak in found}
    tested = shlex.join(record.name for record in records if record.split == "test" and unit[record.name] in leaking)
    return (
        f"{first_faults(list(map(told, found)), '; ')}. Give them one split, in the labels table or with "
        f"`histoview amend STUDY {tested} --split train`."
    )


def _alike(records: Sequence[SlideRecord]) -> Iterator[tuple[str, list[SlideRecord]]]:
    """Groups of slides that belong together, and why."""
    groups: dict[tuple[str, str, str], list[SlideRecord]] = defaultdict(list)
    for record in records:
        for why, kind, value in (
            (_PATIENT, "person", record.person),
            (_PATIENT, "patient", record.patient and patient_key(record.patient)),
            (_IMAGE, "file", record.identity),
            (_IMAGE, "image", record.image),
            (_IMAGE, "perceptual", record.perceptual_hash),
        ):
            if value:
                groups[why, kind, value].append(record)
    yield from ((why, alike) for (why, _, _), alike in groups.items() if len(alike) > 1)
    for one, other in near_duplicates([value for _, kind, value in groups if kind == "perceptual"]):
        yield _IMAGE, groups[_IMAGE, "perceptual", one] + groups[_IMAGE, "perceptual", other]
