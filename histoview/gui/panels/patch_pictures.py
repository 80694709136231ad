"""Pictures of patches from any slide in the list, read in the background with few files open."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import cv2
import numpy as np
from psygnal import Signal
from qtpy.QtGui import QPixmap

from histoview.errors import HistoviewError
from histoview.gui.canvas.qt_shapes import to_image
from histoview.gui.workspace import Workspace
from histoview.slides.colour import ToScreen
from histoview.slides.slide import Slide
from histoview.study.case import Case

Square = tuple[str, float, float, float]
"""A slide's name, then x, y and size in level-0 pixels."""

_MOST_CACHED = 800
_MOST_OPEN = 8
_READ_AT_ONCE = 8
_LONGEST_READ = 4096


class _OpenSlides:
    """The slides used last, kept open."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, tuple[Slide, ToScreen]] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, case: Case | None, square: Square, side: int) -> np.ndarray | None:
        with self._lock, suppress(HistoviewError):
            if case:
                slide, to_screen = self._take(case)
                level = slide.level_for(square[3] / side)
                x, y, size = (round(value / slide.levels[level].downsample) for value in square[1:])
                if 0 < size <= _LONGEST_READ:
                    how = cv2.INTER_AREA if size > side else cv2.INTER_LINEAR
                    return to_screen(cv2.resize(slide.read(level, x, y, size, size), (side, side), interpolation=how))
        return None

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1][0].close()

    def _take(self, case: Case) -> tuple[Slide, ToScreen]:
        if case.name not in self._open:
            slide = case.open()
            self._open[case.name] = slide, ToScreen(slide.color_profile)
            if len(self._open) > _MOST_OPEN:
                self._open.popitem(last=False)[1][0].close()
        self._open.move_to_end(case.name)
        return self._open[case.name]


class PatchPictures:
    """Pictures `side` pixels across. That of a patch which cannot be read is null."""

    arrived = Signal()

    def __init__(self, workspace: Workspace, side: int) -> None:
        self._runner, self._slides, self._side = workspace.runner, workspace.slides, side
        self._cache: OrderedDict[Square, QPixmap] = OrderedDict()
        self._waiting: list[Square] = []
        self._reading = self._in_use = False
        self._open_slides = _OpenSlides()
        self._slides.opened.connect(self._forget)
        workspace.closing.connect(self.release)

    def get(self, square: Square) -> QPixmap | None:
        if square in self._cache:
            self._cache.move_to_end(square)
        return self._cache.get(square)

    def want(self, squares: Iterable[Square]) -> None:
        """Read these next, in place of whatever was still waiting."""
        self._waiting = list(squares)
        self._read_next()

    def release(self) -> None:
        """Stop reading, and close the slides."""
        self._waiting = []
        if self._in_use:
            self._in_use = False
            self._runner.run(("close shelf", id(self)), self._open_slides.close, in_order=True)

    def _forget(self) -> None:
        self._runner.cancel(("patch pictures", id(self)))
        self._reading = False
        self._cache.clear()
        self.release()

    def _read_next(self) -> None:
        if self._reading:
            return
        # Slide by slide, so that each is opened once for a screenful.
        lacking = sorted((square for square in self._waiting if square not in self._cache), key=lambda each: each[0])
        squares, self._waiting = lacking[:_READ_AT_ONCE], lacking[_READ_AT_ONCE:]
        if squares:
            self._reading = self._in_use = True
            cases = {case.name: case for case in self._slides.cases}
            self._runner.run(
                ("patch pictures", id(self)),
                lambda: [self._open_slides.read(cases.get(square[0]), square, self._side) for square in squares],
                partial(self._keep, squares),
            )

    def _keep(self, squares: list[Square], pictures: list[np.ndarray | None]) -> None:
        for square, pixels in zip(squares, pictures, strict=True):
            self._cache[square] = QPixmap() if pixels is None else QPixmap.fromImage(to_image(pixels))
        while len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)
        self._reading = False
        self.arrived.emit()
        self._read_next()
