"""Finding a labels table's headings, under their usual names and in the public data sets' layouts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

from histoview.outlines.classes import folded
from histoview.study.intake.sheets import Row, TableError, readings
from histoview.study.names import is_tumour_label

_HEADINGS = {
    "slide": "slide slideid slidename slidefile slidefilename slides filename wsi wsiid wsiname image "
    "imageid imagename file slidepath wsipath imagepath filepath path slidenumber slideno sampleid "
    "sample name id",
    "label": "label labels slidelabel classlabel groundtruth diagnosis dx target class subtype oncotreecode "
    "category type tumor tumour",
    "patient": "patient patientid patientname patientnumber patientno patients subject subjectid participant "
    "patientcode patientbarcode patid participantid pid mrn caseid case casenumber caseno casesubmitterid "
    "patientnr ptid",
    "site": "site anatomicsite anatomicalsite primarysite organ",
    "group": "group tumortype tumourtype",
    "split": "split datasplit traintest traintestsplit set subset partition",
    "mpp": "mpp micronsperpixel umperpixel μmperpixel umpx μmpx pixelsize",
    "exhaustive": "exhaustive exhaustivelyannotated fullyannotated",
}
"""For each field, the headings that name it, the likeliest first."""

_LAYOUTS = (("image", "type", "class"), ("patient", "stage"))
"""CAMELYON16's reference.csv and CAMELYON17's stage_labels.csv: the slide, the label, and other headings."""
_TITLE_ROWS = 30


@dataclass(frozen=True)
class Table:
    """`columns` gives each field's position in `rows`. A file without headings has an empty `header`."""

    header: list[str]
    columns: dict[str, int]
    rows: Iterator[Row]
    notes: tuple[str, ...] = ()

    @property
    def is_camelyon(self) -> bool:
        return not self.header or _layout(self.header) is not None


def find_table(path: Path) -> Table:
    """The table in the file, whatever separator it uses and whatever titles or other sheets come first."""
    tables: list[Table] = []
    tops = []
    for rows in readings(path):
        try:
            top = list(islice(rows, _TITLE_ROWS))
        except TableError:
            if tables:  # the separator has been found, and this is not it
                continue
            raise
        tops.append((top, rows))
        for position, (line, cells) in enumerate(top):
            if table := _headed_by(line, cells, chain(top[position + 1 :], rows)):
                tables.append(table)
                break
    if tables:
        return _the_one([table for table in tables if "label" in table.columns] or tables)
    for top, rows in tops:
        if top and all(len(cells) > 1 and is_tumour_label(cells[1]) is not None for _, cells in top):
            note = "it has no headings, so the first column is read as the slide and the second as the label"
            return Table([], {"slide": 0, "label": 1}, chain(top, rows), (note,))
    first = max((top[0][1] for top, _ in tops if top), key=len, default=None)
    if first is None:
        raise TableError("it is empty.")
    raise TableError(
        f"it needs the headings 'slide' and 'label', and starts with {', '.join(first)[:120]!r}. Add or rename them."
    )


def _the_one(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    raise TableError("several of its sheets list slides. Put them on one sheet, or hide the others.")


def _headed_by(line: int, header: list[str], rows: Iterator[Row]) -> Table | None:
    words, layout = [_word(cell) for cell in header], _layout(header) or {}
    found = {
        field: [word for word in usual.split() if word in words and words.index(word) not in layout.values()]
        for field, usual in _HEADINGS.items()
        if field not in layout
    }
    columns = layout | {field: words.index(present[0]) for field, present in found.items() if present}
    if "slide" not in columns or len(columns) < 2:
        return None
    for column in columns.values():
        if words.count(words[column]) > 1:
            raise TableError(f"line {line} has the heading {header[column]!r} twice. Rename or remove one.")
    named = dict(zip(words, header, strict=True))
    notes = tuple(
        f"the {field} is read from the column {named[rivals[0]]!r}, not {named[rivals[1]]!r}"
        for field, rivals in found.items()
        if len(rivals) > 1 and rivals[0] != field
    )
    unread = [word for column, word in enumerate(words) if column not in columns.values()]
    notes += tuple(
        f"the column {named[word]!r} is not read. If it is the {field}, head it {field!r}"
        for field in _HEADINGS
        if field not in columns
        for word in get_close_matches(field, unread, 1, cutoff=0.8)
    )
    if "label" not in columns:
        notes += ("no column is headed 'label', so no slide has a label",)
    return Table(header, columns, rows, notes)


def _layout(header: list[str]) -> dict[str, int] | None:
    """The slide and label columns of a CAMELYON table, unless the user has added their own."""
    words = [_word(cell) for cell in header]
    theirs = set(words) & {*_HEADINGS["slide"].split(), "label"}
    for slide, label, *others in _LAYOUTS:
        if {slide, label, *others} <= set(words) and theirs <= {slide}:
            return {"slide": words.index(slide), "label": words.index(label)}
    return None


def _word(heading: str) -> str:
    """`Slide ID`, `slide_id` and `SlideID (required)` are one heading."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", folded(heading))
