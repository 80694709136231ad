"""Choosing, by a file's content, what reads it."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from tifffile import TiffFile, TiffPage

from histoview.errors import SlideError
from histoview.slides.discovery import CLOSED_SUFFIXES
from histoview.slides.picture import READERS, picture_source
from histoview.slides.scanner import scanner_source
from histoview.slides.source import Plane, SlideSource
from histoview.slides.tiff import pyramid, tiff_mpp, tiff_source
from histoview.slides.tiff_tiles import TiledImage, TileFile, UndecodedTileError, can_decode, draft_of, is_jpeg

_TIFF_SIGNATURES = (b"II*", b"II+", b"MM\0")

# What tifffile logs about a damaged file reaches the user as one SlideError instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_source(path: Path, resources: ExitStack) -> SlideSource:
    """Open the file. Whatever must be released afterwards is added to `resources`."""
    with path.open("rb") as file:
        signature = file.read(3)
    if not signature:
        raise SlideError(f"{path} is an empty file. Copy it again.")
    if path.suffix.lower() in CLOSED_SUFFIXES:
        raise SlideError(f"{path} is in a format that histoview cannot read. Export it as SVS or OME-TIFF.")
    vendor = OpenSlide.detect_format(path)
    if signature in _TIFF_SIGNATURES and vendor in (None, "generic-tiff", "aperio"):
        with TiffFile(path) as tiff:
            return _open_tiff(path, vendor, tiff, resources)
    if vendor:
        try:
            return scanner_source(path, resources)
        except OpenSlideError as error:
            raise SlideError(
                f"{path} cannot be opened ({error}). It may be damaged, incomplete or a fluorescence scan."
            ) from error
    if path.suffix.lower() == ".mrxs":  # the file itself is only a JPEG preview
        raise SlideError(f"{path} needs its data folder, {path.with_suffix('')}, beside it.")
    if signature in READERS:
        return picture_source(path, signature, resources)
    raise SlideError(f"{path} is not a slide in a format that histoview reads, or it is damaged.")


def _open_tiff(path: Path, vendor: str | None, tiff: TiffFile, resources: ExitStack) -> SlideSource:
    pages = pyramid(path, tiff)
    first = pages[0]
    if vendor == "aperio":
        return _with_direct_tiles(path, scanner_source(path, resources), pages, resources)
    if vendor and not first.is_ome and first.dtype == np.uint8:
        with suppress(OpenSlideError):  # such as a compression that only tifffile knows
            source = scanner_source(path, resources)
            if len(source.planes) >= len(pages) or not can_decode(first):
                return _with_direct_tiles(path, replace(source, mpp=tiff_mpp(tiff)), pages, resources)
    return tiff_source(path, tiff, pages, resources)


def _with_direct_tiles(path: Path, source: SlideSource, pages: list[TiffPage], resources: ExitStack) -> SlideSource:
    """Decode JPEG levels without OpenSlide, wherever that gives the same pixels."""
    file = TileFile(path)
    resources.callback(file.close)
    # OpenSlide draws a missing Aperio tile from the finer level.
    direct = {
        (page.imagewidth, page.imagelength): page
        for page in pages
        if is_jpeg(page) and can_decode(page) and (source.vendor != "aperio" or all(page.databytecounts))
    }
    planes, drafts = [], []
    for plane in source.planes:
        page = direct.get((plane.level.width, plane.level.height))
        if page is None:
            planes.append(plane)
        else:
            planes.append(Plane(plane.level, _either(TiledImage(file, page).fill, plane.fill)))
            drafts = draft_of(file, page, plane.level) if plane is source.planes[-1] else []
    return replace(source, planes=planes, drafts=drafts)


def _either(direct: Callable[..., None], general: Callable[..., None]) -> Callable[..., None]:
    """OpenSlide has the last word on whether a tile is damaged or only unusual."""

    def fill(out: np.ndarray, x: int, y: int) -> None:
        try:
            direct(out, x, y)
        except UndecodedTileError:
            general(out, x, y)

    return fill
