"""TIFF as tifffile sees it: the pyramid, the resolution, and the layouts that OpenSlide does not read."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage

from histoview.errors import SlideError
from histoview.slides.source import Level, Plane, SlideSource, not_brightfield
from histoview.slides.tiff_tiles import CACHE_BYTES, TiledImage, TileFile, can_decode, draft_of, tile_shape

MOST_CACHE_BYTES = 768 << 20
LONGEST_TILE = 8192
_MOST_PAGES = 64
_STRIP_ROWS = 1024  # a strip spans the image, so reading any block needs this many whole rows at hand
_TIFF_MICRONS: dict[int, float] = {
    RESUNIT.INCH: 25400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_NAMED_MICRONS = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ["µm", "μm", "um", "micron", "microns", "\\u00B5m"], 1.0
)


def pyramid(path: Path, tiff: TiffFile) -> list[TiffPage]:
    """The main image's pages, largest first. Labels, macro pictures and thumbnails are left out."""
    first = tiff.pages.first
    if first.samplesperpixel < 3:
        raise not_brightfield(path)
    pages = [first]
    for page in sorted([first, *_other_pages(tiff)], key=lambda page: -page.imagewidth):
        if max(page.tilewidth, page.tilelength) > LONGEST_TILE:
            raise SlideError(f"{path} is damaged, or has tiles over {LONGEST_TILE} pixels wide or high.")
        scale = first.imagewidth / page.imagewidth
        same_picture = abs(first.imagelength / scale - page.imagelength) <= 2 + page.imagelength / 100
        smaller = page.imagewidth < pages[-1].imagewidth
        if same_picture and smaller and page.samplesperpixel >= 3 and (page.is_tiled or page.is_reduced):
            pages.append(page)
    return pages


def _other_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    for _, page in zip(range(_MOST_PAGES), tiff.pages.first.pages or tiff.pages, strict=False):
        yield page.aspage()


def tiff_source(path: Path, tiff: TiffFile, pages: list[TiffPage], resources: ExitStack) -> SlideSource:
    first = pages[0]
    if not can_decode(first):
        if first.dtype != "uint8":
            raise SlideError(
                f"{path} has {first.bitspersample}-bit channels, as fluorescence images do. "
                "If it is brightfield, export it as 8-bit RGB."
            )
        raise not_brightfield(path)
    pages = [page for page in pages if can_decode(page)]
    cache_bytes = max(map(_cache_needed, pages))
    if cache_bytes > MOST_CACHE_BYTES:
        raise SlideError(f"{path} is too large to read without small tiles. Save it as a tiled, pyramidal TIFF.")
    file = TileFile(path, cache_bytes)
    resources.callback(file.close)
    planes = [Plane(_level(page, first), TiledImage(file, page).fill) for page in pages]
    profile = first.iccprofile
    return SlideSource(
        vendor="ome-tiff" if first.is_ome else "tiff",
        planes=planes,
        drafts=draft_of(file, pages[-1], planes[-1].level),
        mpp=tiff_mpp(tiff),
        properties={"tiff.ImageDescription": first.description} if first.description else {},
        color_profile=lambda: profile,
    )


def _level(page: TiffPage, first: TiffPage) -> Level:
    downsample = (first.imagewidth / page.imagewidth + first.imagelength / page.imagelength) / 2
    return Level(page.imagewidth, page.imagelength, downsample)


def _cache_needed(page: TiffPage) -> int:
    height, width = tile_shape(page)
    rows = height if page.is_tiled else min(page.imagelength, _STRIP_ROWS + 2 * height)
    return max(CACHE_BYTES, rows * width * page.samplesperpixel)


def tiff_mpp(tiff: TiffFile) -> tuple[float, float] | None:
    """OME's physical size, else the resolution tags in their own unit or in ImageJ's."""
    first = tiff.pages.first
    if first.is_ome:
        pixels = ElementTree.fromstring(first.description).find(".//{*}Pixels")
        sizes = {} if pixels is None else pixels.attrib
        if "PhysicalSizeX" in sizes:
            x, y = (
                float(sizes[key]) * _NAMED_MICRONS.get(sizes.get(f"{key}Unit", "µm"), 0)
                for key in ("PhysicalSizeX", "PhysicalSizeY" if "PhysicalSizeY" in sizes else "PhysicalSizeX")
            )
            return (x, y) if x and y else None
    unit = _TIFF_MICRONS.get(first.resolutionunit) or _NAMED_MICRONS.get((tiff.imagej_metadata or {}).get("unit", ""))
    x, y = first.resolution
    return (unit / x, unit / y) if unit and x and y and "XResolution" in first.tags else None
