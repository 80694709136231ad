"""The exact identity of a slide's image, by which edits and results are tied to it."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

from histoview.errors import HistoviewError
from histoview.files import fingerprint, replacing, user_folder
from histoview.slides.discovery import slide_stamp
from histoview.slides.slide import Slide, open_slide
from histoview.slides.source import BadTileError

# Identities are stored in studies, models and results, and name folders of edits: these numbers must not change.
_BLOCK = 256
_MOST_BLOCKS = 256
_WINDOW = 16
_ROUND, _MOST_ROUNDS = 128, 8
_ENOUGH_DETAIL, _DETAIL_RANGE = 16, 48
_R2_STEPS = (0.7548776662466927, 0.5698402909980532)


def image_identity(path: Path, opened: Slide | None = None) -> str:
    """A digest of the image's size and of its pixels at full resolution.

    It does not depend on the file's name, folder, header, label, pyramid or lossless container. An image of up to
    4,096 pixels a side is read whole, and a larger one is sampled evenly. It is remembered until the file changes.
    """
    return remembered(_pixel_digest, path, opened)


def remembered(digest: Callable[[Slide], str], path: Path, opened: Slide | None) -> str:
    """A hexadecimal digest of the slide, kept in the user's cache under the stamp of its files.

    Pass the slide as `opened` if it is open already: opening a small one costs as much as its digest.
    """
    note = user_folder("cache") / "identities" / fingerprint(digest.__name__, path.resolve(), slide_stamp(path))
    with suppress(OSError, ValueError):
        if whole := re.fullmatch(r"([0-9a-f]*)\n", note.read_text(encoding="ascii")):
            return whole[1]
    with nullcontext(opened) if opened else open_slide(path) as slide:
        found = digest(slide)
    with suppress(HistoviewError), replacing(note, durable=False) as scratch:
        scratch.write_text(f"{found}\n", encoding="ascii")
    return found


def _pixel_digest(slide: Slide) -> str:
    columns, rows = (math.ceil(side / _BLOCK) for side in slide.size)
    if columns * rows <= _MOST_BLOCKS:
        parts: Iterator[np.ndarray] = (_read(slide, x, y, _BLOCK) for y in range(rows) for x in range(columns))
    else:
        parts = _sample(slide, columns, rows)
    digest = hashlib.sha256(repr(tuple(map(int, slide.size))).encode())
    for pixels in parts:
        digest.update(pixels.data)
    return digest.hexdigest()[:20]


def _sample(slide: Slide, columns: int, rows: int) -> Iterator[np.ndarray]:
    """Windows along a low-discrepancy sequence, and more of them while nearly all are of bare glass.

    A coarser level would show where the tissue is, but would make the identity depend on the pyramid.
    """
    detailed = 0
    for first in range(0, _ROUND * _MOST_ROUNDS, _ROUND):
        places = [[(0.5 + n * step) % 1 for step in _R2_STEPS] for n in range(first, first + _ROUND)]
        for row, column in sorted({(int(y * rows), int(x * columns)) for x, y in places}):
            pixels = _read(slide, column, row, _WINDOW)
            detailed += bool(pixels.size and np.ptp(pixels) >= _DETAIL_RANGE)
            yield pixels
        if detailed >= _ENOUGH_DETAIL:
            return


def _read(slide: Slide, column: int, row: int, side: int) -> np.ndarray:
    """The top left of a block. A damaged one has no pixels, since the rest of the slide is still of use."""
    x, y = column * _BLOCK, row * _BLOCK
    try:
        return slide.read(0, x, y, min(side, slide.size[0] - x), min(side, slide.size[1] - y))
    except BadTileError:
        return np.empty(0, np.uint8)
