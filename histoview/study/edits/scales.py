"""The size and resolution of each image that has edits, by which those can be fitted to a rescan once it is gone."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from histoview.errors import HistoviewError
from histoview.files import write_text
from histoview.outlines.outline import Frame
from histoview.slides.discovery import slide_identity
from histoview.slides.slide import open_slide


@dataclass(frozen=True)
class Scale:
    """As the slide's file gives them."""

    size: tuple[int, int]
    mpp: tuple[float, float] | None

    def factors_to(self, other: Frame) -> tuple[float, float]:
        """By the resolutions or, where one is not known, by the sizes of two images of one shape."""
        if self.size == other.size:
            return 1, 1
        if self.mpp and other.mpp:
            return self.mpp[0] / other.mpp[0], self.mpp[1] / other.mpp[1]
        x, y = other.size[0] / self.size[0], other.size[1] / self.size[1]
        return (x, y) if math.isclose(x, y, rel_tol=0.01) else (1, 1)


@lru_cache(maxsize=1 << 16)
def note_scale(root: Path, image: str, path: Path, identity: str) -> None:
    """Nothing is noted if the file at `path` is no longer that of `identity`, or nothing can be written."""
    with suppress(HistoviewError, OSError):
        if not (note := root / "scales" / image).exists() and slide_identity(path) == identity:
            with open_slide(path) as slide:
                write_text(note, json.dumps([slide.size, slide.mpp]))


def noted_scale(roots: Iterable[Path], image: str) -> Scale | None:
    for root in roots:
        with suppress(OSError, ValueError, TypeError):
            (width, height), mpp = json.loads((root / "scales" / image).read_bytes())
            return Scale((width, height), (mpp[0], mpp[1]) if mpp else None)
    return None
