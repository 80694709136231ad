"""Scanner formats, through OpenSlide."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError

from histoview.slides.source import BadTileError, Level, Plane, SlideSource, flatten, not_brightfield, vanished


class _Handle:
    """An OpenSlide handle that outlives errors, each of which leaves a real one useless.

    Handles are dropped and never closed: closing one that another thread is reading would crash.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._slide: OpenSlide | None = OpenSlide(path)

    def current(self) -> OpenSlide:
        slide = self._slide
        if slide is None:
            slide = self._slide = self._reopen()
        return slide

    def use(self, read: Callable[[OpenSlide], object]) -> np.ndarray:
        try:
            return np.asarray(read(self.current()))
        except OpenSlideError:
            self.drop()
        fresh = self._reopen()  # the error may have been another thread's
        try:
            pixels = np.asarray(read(fresh))
        except OpenSlideError as error:
            raise BadTileError(f"{self._path} has a damaged tile ({error}).") from error
        self._slide = fresh
        return pixels

    def drop(self) -> None:
        self._slide = None

    def _reopen(self) -> OpenSlide:
        try:
            return OpenSlide(self._path)
        except OpenSlideError as error:
            raise vanished(self._path) from error


def scanner_source(path: Path, resources: ExitStack) -> SlideSource:
    handle = _Handle(path)
    resources.callback(handle.drop)
    slide = handle.current()
    properties = dict(slide.properties)
    if "FLUORESCEN" in properties.get("mirax.GENERAL.SLIDE_TYPE", "").upper():
        raise not_brightfield(path)
    red, green, blue = bytes.fromhex(properties.get("openslide.background-color", "FFFFFF"))
    background = (red, green, blue)
    levels = [Level(*size, scale) for size, scale in zip(slide.level_dimensions, slide.level_downsamples, strict=True)]

    def fill(index: int, out: np.ndarray, x: int, y: int) -> None:
        scale = levels[index].downsample
        corner, size = (round(x * scale), round(y * scale)), (out.shape[1], out.shape[0])
        out[:] = flatten(handle.use(lambda slide: slide.read_region(corner, index, size)), background)

    def associated(name: str) -> np.ndarray:
        return flatten(handle.use(lambda slide: slide.associated_images[name]), background).copy()

    def color_profile() -> bytes | None:
        profile = handle.current().color_profile
        return profile.tobytes() if profile else None

    return SlideSource(
        vendor=properties["openslide.vendor"],
        planes=[Plane(level, partial(fill, index)) for index, level in enumerate(levels)],
        mpp=_mpp(properties),
        bounds=_bounds(properties, levels[0]),
        background=background,
        properties=properties,
        associated={name: partial(associated, name) for name in slide.associated_images},
        color_profile=color_profile,
    )


def _mpp(properties: Mapping[str, str]) -> tuple[float, float] | None:
    x = properties.get("openslide.mpp-x")
    return (float(x), float(properties.get("openslide.mpp-y", x))) if x else None


def _bounds(properties: Mapping[str, str], level: Level) -> tuple[int, int, int, int] | None:
    whole = {"x": 0, "y": 0, "width": level.width, "height": level.height}
    x, y, width, height = (int(properties.get(f"openslide.bounds-{key}", whole[key])) for key in whole)
    return (x, y, width, height) if width > 0 and height > 0 else None
