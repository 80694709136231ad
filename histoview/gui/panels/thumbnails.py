"""Thumbnails for the rows in sight, made one at a time in the background."""

from collections import OrderedDict, deque
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal
from qtpy.QtGui import QPixmap

from histoview.gui.canvas.qt_shapes import to_image
from histoview.gui.workspace import Workspace
from histoview.slides.colour import ToScreen
from histoview.study.case import Case

_LONGEST_PX = 112
_MOST_CACHED = 400
_MOST_WAITING = 40


def _read(case: Case) -> np.ndarray:
    with case.open() as slide:
        x, y, width, height = slide.bounds
        whole = slide.thumbnail(min(round(_LONGEST_PX * max(slide.size) / max(width, height)), 1024))
        scale = whole.shape[1] / slide.size[0]
        left, top = int(x * scale), int(y * scale)
        scanned = whole[top : top + max(round(height * scale), 1), left : left + max(round(width * scale), 1)]
        return ToScreen(slide.color_profile)(scanned)


class Thumbnails:
    """A slide that cannot be read gets a word that says why, in place of a picture."""

    arrived = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._runner, self._session = workspace.runner, workspace.session
        self._cache: OrderedDict[Path | None, QPixmap | str] = OrderedDict()
        self._waiting: deque[Case] = deque(maxlen=_MOST_WAITING)
        self._reading: Case | None = None
        self._session.slide_changed.connect(self._slide_changed)
        self._session.slides.opened.connect(self._forget)

    def get(self, case: Case) -> QPixmap | str | None:
        """None means that it has been asked for."""
        if case.record.path in self._cache:
            self._cache.move_to_end(case.record.path)
            return self._cache[case.record.path]
        if all(case is not other for other in (self._reading, *self._waiting)):
            self._waiting.append(case)
            self._read_next()
        return None

    def drop_waiting(self) -> None:
        """The list has scrolled. The rows now in sight will ask again."""
        self._waiting.clear()

    def _forget(self) -> None:
        self._cache.clear()

    def _slide_changed(self) -> None:
        case = self._session.case
        if case and self._session.slide and isinstance(self._cache.get(case.record.path), str):
            del self._cache[case.record.path]
        self._read_next()

    def _read_next(self) -> None:
        """Opening the slide that the user asked for comes first."""
        if self._reading is None and self._waiting and not self._session.is_opening:
            self._reading = case = self._waiting.popleft()
            self._runner.run(
                ("thumbnail", id(self)),
                partial(_read, case),
                lambda pixels: self._keep(case, QPixmap.fromImage(to_image(pixels))),
                lambda error: self._keep(case, getattr(error, "status", "unreadable")),
            )

    def _keep(self, case: Case, thumbnail: QPixmap | str) -> None:
        self._cache[case.record.path], self._reading = thumbnail, None
        if len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)
        self.arrived.emit()
        self._read_next()
