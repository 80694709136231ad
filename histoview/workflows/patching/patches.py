"""Which patches a slide has, and passing them through a network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from histoview.errors import NoTissueError
from histoview.files import fingerprint
from histoview.jobs.progress import Progress
from histoview.jobs.threads import overlapped
from histoview.slides.grid import Grid, PatchSpec
from histoview.slides.patches import PatchReader
from histoview.slides.slide import Slide
from histoview.slides.tissue import Tissue, detect_tissue
from histoview.study.cache import Arrays, cached
from histoview.study.case import Case
from histoview.study.methods import VERSIONS

R = TypeVar("R")
_BLOCK = 8


@dataclass(frozen=True)
class Patches:
    """A slide's tissue patches. `key` fingerprints the slide and the settings that they come from."""

    key: str
    grid: Grid
    cells: np.ndarray
    mpp: tuple[float, float]


def tissue_of(case: Case, slide: Slide, sensitivity: float) -> Tissue:
    """The detected tissue, with the user's corrections."""
    tissue = detect_tissue(slide, sensitivity)
    return tissue.corrected(*case.tissue_corrections()) if case.tissue_stamp() else tissue


def patches_key(case: Case, spec: PatchSpec, sensitivity: float) -> str:
    return fingerprint(VERSIONS["patches"], case.stamp(), spec, sensitivity, case.tissue_stamp())


def patches_of(case: Case, spec: PatchSpec, sensitivity: float, slide: Slide | None = None) -> Patches:
    """Raises `NoTissueError` for a blank slide. Pass the `slide` if it is open already."""

    def find(slide: Slide) -> Arrays:
        grid = PatchReader(slide, spec).grid
        return {"cells": tissue_of(case, slide, sensitivity).patches(grid), "mpp": slide.require_mpp(), **vars(grid)}

    def open_and_find() -> Arrays:
        with case.open() as opened:
            return find(opened)

    key = patches_key(case, spec, sensitivity)
    found = cached(case.cache, "patches", key, (lambda: find(slide)) if slide else open_and_find)
    if not len(found["cells"]):
        raise NoTissueError(f"No tissue was found on {case.name}.")
    return Patches(key, grid_from(found), found["cells"], _pair(found["mpp"]))


def grid_from(arrays: Arrays) -> Grid:
    """The grid whose fields were stored among `arrays`."""
    return Grid(_pair(arrays["origin"]), _pair(arrays["step"]), _pair(arrays["shape"]))


class Pace(Protocol):
    """How a runtime likes to be fed."""

    chunk: int
    threads: int


@dataclass(frozen=True)
class Part(Generic[R]):
    """What came of a chunk of patches. `rows` are positions in the cells asked for; unreadable ones are absent."""

    rows: np.ndarray
    value: R


def scan(
    reader: PatchReader, cells: np.ndarray, work: Callable[[np.ndarray], R], pace: Pace, progress: Progress
) -> Iterator[Part[R]]:
    """`work` on the pixels of every patch, in order, with reading and computing overlapped."""

    def read_and_work(start: int) -> tuple[int, Part[R]]:
        pixels, ok = reader.read(cells[start : start + pace.chunk])
        return len(ok), Part(start + np.flatnonzero(ok), work(pixels if ok.all() else pixels[ok]))

    with progress.task(reader.slide.name, len(cells)) as task:
        for count, part in overlapped(read_and_work, range(0, len(cells), pace.chunk), pace.threads):
            yield part
            task.advance(count)


def outwards(grid: Grid, cells: np.ndarray, point: tuple[float, float] | None) -> np.ndarray:
    """Positions of the cells, block by block from the nearest to `point`. Those of a block share the slide's tiles."""
    if point is None:
        return np.arange(len(cells))
    side = np.multiply(grid.step, _BLOCK)
    blocks = grid.centres(cells) // side
    return np.lexsort((*blocks.T, np.hypot(*((blocks + 0.5) * side - point).T)))


def _pair(values: object) -> tuple:
    return tuple(np.asarray(values).tolist())
