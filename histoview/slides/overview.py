"""A large part of a slide as a small picture, made block by block so that memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from histoview.errors import SlideError
from histoview.slides.source import BadTileError, Plane

LEVEL_TOLERANCE = 1.05
_BLOCK = 1024
_SMALLEST_BLOCK = 64
_MOST_FAILURES = 2000
_UNREADABLE_GREY = 200


@dataclass(frozen=True)
class Overview:
    """`damaged` lists the (rows, columns) of `pixels` that no level could supply. They are painted grey."""

    pixels: np.ndarray
    damaged: list[tuple[slice, slice]]


def resize(pixels: np.ndarray, out: np.ndarray) -> None:
    """Area interpolation, which does not alias; cubic where the picture has to grow."""
    grows = out.shape[0] > pixels.shape[0] or out.shape[1] > pixels.shape[1]
    if pixels.shape == out.shape:
        out[:] = pixels
    else:
        cv2.resize(pixels, out.shape[1::-1], out, interpolation=cv2.INTER_CUBIC if grows else cv2.INTER_AREA)


def draw_overview(
    planes: Sequence[Plane],
    read: Callable[[Plane, int, int, int, int], np.ndarray],
    origin: tuple[int, int],
    step: tuple[float, float],
    shape: tuple[int, int],
) -> Overview:
    """Draw from the coarsest plane that is fine enough, and from finer ones where that is damaged."""
    overview = Overview(np.empty((*shape, 3), np.uint8), [])
    usable = [plane for plane in planes if plane.level.downsample <= min(step) * LEVEL_TOLERANCE] or planes[:1]
    failures = 0

    def draw(index: int, block: int, rows: range, columns: range) -> None:
        nonlocal failures
        plane = usable[index]
        scale = plane.level.downsample
        stride = max(1, round(block * scale / max(step)))
        for row in rows[::stride]:
            for column in columns[::stride]:
                bottom, right = min(row + stride, rows.stop), min(column + stride, columns.stop)
                x0, x1 = (round((origin[0] + edge * step[0]) / scale) for edge in (column, right))
                y0, y1 = (round((origin[1] + edge * step[1]) / scale) for edge in (row, bottom))
                place = (slice(row, bottom), slice(column, right))
                try:
                    resize(read(plane, x0, y0, max(x1 - x0, 1), max(y1 - y0, 1)), overview.pixels[place])
                except BadTileError as error:
                    failures += 1
                    if failures > _MOST_FAILURES:
                        raise SlideError(f"{error} Too much of it is damaged. Copy it again.") from error
                    if index or block > _SMALLEST_BLOCK:
                        finer = (index - 1, block) if index else (0, block // 4)
                        draw(*finer, range(row, bottom), range(column, right))
                    else:
                        overview.pixels[place] = _UNREADABLE_GREY
                        overview.damaged.append(place)

    draw(len(usable) - 1, _BLOCK, range(shape[0]), range(shape[1]))
    return overview
