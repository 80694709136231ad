"""A CAMELYON16 folder as it comes: the labels and the split follow from the names and `reference.csv`."""

from dataclasses import dataclass
from pathlib import Path

from histoview.importers.labels import LabelRow, LabelTable, read_labels
from histoview.study.names import CAMELYON16_LAYOUTS, camelyon16_kind, is_tumor_label

LEFT_OUT_OF_FROC = ("test_114",)
"""The organisers score no lesions on it, as its outlines are incomplete."""

_DUPLICATES = {"test_049": "repeats another slide", "normal_086": "holds tumour, and became tumor_111"}
_LEVELS = ("", "*/", "*/*/")


@dataclass(frozen=True)
class Camelyon16:
    """`slides` leaves out the masks, which are TIFFs too."""

    slides: tuple[Path, ...]
    table: LabelTable


def recognise(folder: Path) -> Camelyon16 | None:
    """The data set in `folder`, in the public bucket's layout or the older `training` and `testing` one.

    Names alone could be anyone's, so it takes such a layout too, and no labels table of the user's own.
    """
    if (folder / "CAMELYON16").is_dir():
        folder = folder / "CAMELYON16"
    slides = [
        path for layout in CAMELYON16_LAYOUTS for path in sorted(folder.glob(layout)) if not path.name.startswith(".")
    ]
    if not slides or not all(camelyon16_kind(path.stem) for path in slides) or any(folder.glob("labels.*")):
        return None
    reference = next((path for level in _LEVELS for path in sorted(folder.glob(f"{level}reference.csv"))), None)
    listed = {row.slide.lower(): row.label for row in read_labels(reference).rows} if reference else {}
    notes = [f"{path.stem} is left out: it {why}." for path in slides if (why := _DUPLICATES.get(path.stem.lower()))]
    slides = [path for path in slides if path.stem.lower() not in _DUPLICATES]
    rows = tuple(_row(path.stem, listed.get(path.stem.lower())) for path in slides)
    if unlabelled := sum(row.label is None for row in rows):
        notes.append(f"{unlabelled} of the test slides have no label, as no reference.csv lists them.")
    return Camelyon16(tuple(slides), LabelTable(rows, tuple(notes)))


def _row(name: str, listed: str | None) -> LabelRow:
    kind = camelyon16_kind(name)
    label = {True: "tumor", False: "normal", None: None}[is_tumor_label(listed or kind or "")]
    return LabelRow(name, label, split="test" if kind == "test" else "train")
