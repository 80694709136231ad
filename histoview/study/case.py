"""A case: one slide, in a study or not, with the place where its edits are kept."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import shapely

from histoview.encoders.model_file import Frozen
from histoview.errors import HistoviewError, MissingSlideError
from histoview.files import copy_file, file_digest, fingerprint, user_folder, write_text
from histoview.outlines.classes import Role
from histoview.outlines.outline import Frame, Outline
from histoview.outlines.reading import outlines_beside, read_outlines
from histoview.outlines.writing import write_outlines
from histoview.slides.discovery import find_slides, slide_bytes, slide_identity, slide_name, slide_stamp
from histoview.slides.slide import Slide, open_slide
from histoview.study.settings import SlideRecord

_SMALL_BYTES = 16 << 20
_OUTLINES, _TISSUE, _STATE = "outlines.geojson", "tissue.geojson", "state.json"


@dataclass(frozen=True)
class Drawing:
    """A slide's outlines. `complete` says that they hold all of its tumour."""

    outlines: tuple[Outline, ...] = ()
    complete: bool = False
    notes: tuple[str, ...] = ()


class _State(Frozen):
    mpp: float | None = None
    complete: bool | None = None
    imported: str | None = None
    """The digest of the outline file that the edited outlines began as."""


@dataclass(frozen=True)
class Case:
    record: SlideRecord
    study_edits: Path | None = None
    cache: Path | None = None
    classes: Mapping[str, Role] = field(default_factory=dict, hash=False)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def path(self) -> Path:
        if self.record.path is None:
            raise MissingSlideError(f"{self.name} has features, but the study has no slide for it.")
        return self.record.path

    @cached_property
    def edits(self) -> Path:
        """In its study or else in the user's own folder, where it is found again if the slide moves."""
        return self.study_edits or loose_edits_folder(slide_identity(self.path))

    def open(self) -> Slide:
        return open_slide(self.path, self.given_mpp())

    def is_small(self) -> bool:
        """Whether it is the size of a tissue core, and so takes a network about a second."""
        return self.record.path is not None and slide_bytes(self.path) < _SMALL_BYTES

    def given_mpp(self) -> float | None:
        """The resolution that the user gave for it, if any. That overrides the file's."""
        if self.study_edits:
            return self._state().mpp or self.record.mpp or Case(self.record)._state().mpp
        return self.record.mpp or self._state().mpp

    def remember_mpp(self, mpp: float) -> None:
        with open_slide(self.path, mpp) as slide:
            slide.require_mpp()
        self._set_state(mpp=mpp)

    def stamp(self) -> str:
        """Changes when the slide is replaced, or given another resolution."""
        return fingerprint(slide_stamp(self.path), self.given_mpp())

    @property
    def is_edited(self) -> bool:
        return (self.edits / _OUTLINES).exists()

    @property
    def hides_imported(self) -> bool:
        """Whether there is an outline file that the edited outlines did not begin as."""
        return self._imported is not None and self.is_edited and self._state().imported != _digest(self._imported)

    @property
    def has_outlines(self) -> bool:
        return self.is_edited or self._imported is not None

    @property
    def is_complete(self) -> bool:
        """Imported outlines are, unless the table says otherwise. Drawn ones are not until the user says so."""
        said = self._state().complete
        return self._imported is not None and self.record.exhaustive is not False if said is None else said

    def drawing(self, slide: Frame) -> Drawing:
        """The edited outlines if there are any, else the imported ones."""
        if self.is_edited:
            notes = []
            if self._imported and self.hides_imported:
                notes.append(f"{self._imported.name} has changed, but the outlines edited in histoview are used.")
            return Drawing(read_outlines(self.edits / _OUTLINES).outlines, self.is_complete, tuple(notes))
        if self._imported is None:
            return Drawing(complete=self.is_complete)
        found = read_outlines(self._imported, slide, self.record.offset)
        return Drawing(found.outlines, self.is_complete, found.notes)

    def save_drawing(self, drawing: Drawing) -> None:
        if not self.is_edited:
            self._set_state(imported=_digest(self._imported))
        if drawing.complete != self.is_complete:
            self._set_state(complete=drawing.complete)
        write_outlines(self.edits / _OUTLINES, drawing.outlines)

    def copy_drawing(self, edits: Path) -> None:
        """Take the edited outlines, and what is known of them, from another folder of edits."""
        for name in (_STATE, _OUTLINES):
            if (edits / name).exists():
                copy_file(edits / name, self.edits / name)

    def outlines_stamp(self) -> str:
        source = self.edits / _OUTLINES if self.is_edited else self._imported
        return fingerprint(_digest(source), self.record.offset, dict(self.classes))

    def tissue_corrections(self) -> tuple[shapely.Geometry, shapely.Geometry]:
        """The areas that the user has added to the detected tissue, and those taken from it."""
        saved = read_outlines(self.edits / _TISSUE).outlines if (self.edits / _TISSUE).exists() else ()
        add, remove = (shapely.union_all([o.geometry for o in saved if o.kind == k]) for k in ("add", "remove"))
        return add, remove

    def save_tissue_corrections(self, add: shapely.Geometry, remove: shapely.Geometry) -> None:
        if areas := [Outline(area, kind) for area, kind in ((add, "add"), (remove, "remove")) if not area.is_empty]:
            write_outlines(self.edits / _TISSUE, areas)
        else:
            (self.edits / _TISSUE).unlink(missing_ok=True)

    def tissue_stamp(self) -> str | None:
        return _digest(self.edits / _TISSUE)

    @cached_property
    def _imported(self) -> Path | None:
        return self.record.outlines or (None if self.study_edits else outlines_beside(self.path))

    def _state(self) -> _State:
        path = self.edits / _STATE
        try:
            return _State.model_validate_json(path.read_bytes()) if path.exists() else _State()
        except ValueError as error:
            raise HistoviewError(f"{path} is damaged. Delete it to go on.") from error

    def _set_state(self, **changes: Any) -> None:
        write_text(self.edits / _STATE, self._state().model_copy(update=changes).model_dump_json())


def loose_edits_folder(identity: str) -> Path:
    return user_folder("data") / "slides" / identity


def loose_cases(paths: Iterable[Path | str], mpp: float | None = None) -> list[Case]:
    """Cases for the slides at or under `paths`, outside any study."""
    slides = dict.fromkeys(path.absolute() for path in find_slides(map(Path, paths)))
    return [Case(SlideRecord.model_construct(name=slide_name(path), path=path, mpp=mpp)) for path in slides]


def require_distinct(cases: Iterable[Case]) -> list[Case]:
    """Outputs are named after slides, so two of one name would overwrite each other."""
    seen: dict[str, Case] = {}
    for case in cases:
        if (other := seen.setdefault(case.name.casefold(), case)) is not case:
            first, second = (each.record.path or each.record.features for each in (other, case))
            raise HistoviewError(f"{first} and {second} are both named {case.name}. Rename one.")
    if not seen:
        raise HistoviewError("No slides were found there.")
    return list(seen.values())


def as_list(slides: Iterable[Case | Path | str]) -> list[Case | Path | str]:
    """A lone path stands for a list of one, not for its letters."""
    return [slides] if isinstance(slides, str | Path) else list(slides)


def as_cases(slides: Iterable[Case | Path | str], mpp: float | None = None) -> list[Case]:
    """What a step was given to work on: a study's cases, slides, or folders of slides."""
    given = as_list(slides)
    paths = [each for each in given if not isinstance(each, Case)]
    return require_distinct([*(each for each in given if isinstance(each, Case)), *loose_cases(paths, mpp)])


def _digest(path: Path | None) -> str | None:
    return file_digest(path) if path and path.is_file() else None
