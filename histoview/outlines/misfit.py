"""Why outlines miss the tissue: try the usual mistakes, and see which one undoes it."""

from collections.abc import Callable, Iterator

import shapely
from shapely import affinity

from histoview.outlines.outline import Frame

_FITS = 0.7
_AS_GOOD = 0.05


def likely_cause(region: shapely.Geometry, tissue_share_of: Callable[[shapely.Geometry], float], frame: Frame) -> str:
    """The cause and the fix, in words. `tissue_share_of` gives the share of an area that lies on tissue."""
    slide = shapely.box(0, 0, *frame.size)
    tried = [
        (tissue_share_of(moved), change, advice)
        for moved, change, advice in _repairs(region, frame)
        if slide.contains(moved.centroid)
    ]
    best = max((share for share, _, _ in tried), default=0)
    for share, change, advice in tried:
        if share >= max(_FITS, best - _AS_GOOD):
            return f"{change}, {share:.0%} of the outlined area would lie on tissue. {advice}"
    width, height = frame.size
    beyond = "" if slide.covers(region) else f"They reach beyond the slide's {width:,} x {height:,} pixels. "
    return (
        f"{beyond}No usual shift or scale puts them on the tissue, so they were probably drawn on "
        "another slide, or on another scan of this one. Check the file's name."
    )


def _repairs(region: shapely.Geometry, frame: Frame) -> Iterator[tuple[shapely.Geometry, str, str]]:
    """The region with each usual mistake undone, the commonest first."""
    x, y = frame.bounds[:2]
    again = "Export them again in the pixels of the full-resolution slide."
    if x or y:
        for sign, origin, offset in ((1, "scanned area", (x, y)), (-1, "whole slide", (0, 0))):
            yield (
                affinity.translate(region, sign * x, sign * y),
                f"Moved by ({sign * x}, {sign * y}) pixels",
                f"The file probably counts from the corner of the {origin}. Set its offset to {offset}.",
            )
    for factor in (2, 4, 8, 16, 32, 64, 1 / 2, 1 / 4):
        yield (
            affinity.scale(region, factor, factor, origin=(0, 0)),
            f"Scaled by {factor:g}",
            f"They were probably drawn at another magnification or pyramid level. {again}",
        )
    if frame.mpp:
        in_pixels = affinity.scale(region, 1 / frame.mpp[0], 1 / frame.mpp[1], origin=(0, 0))
        yield in_pixels, "Read as microns", again
    yield affinity.affine_transform(region, [0, 1, 1, 0, 0, 0]), "With x and y swapped", again
    for flipped in (0, frame.size[1]):
        yield affinity.affine_transform(region, [1, 0, 0, -1, 0, flipped]), "With y counted upwards", again
