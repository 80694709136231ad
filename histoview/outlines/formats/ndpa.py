"""Hamamatsu's NDPA, which counts nanometres from the centre of the glass."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from histoview.outlines.geometry import ellipse
from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source, number, xml_root

_VIEWS = re.compile(rb"ndpviewstate\b|annotations\s*(/>|>\s*</)")
_OFFSETS = ("hamamatsu.XOffsetFromSlideCentre", "hamamatsu.YOffsetFromSlideCentre")


def _read(source: Source) -> Iterator[Outline]:
    root, frame = source.xml(), source.frame
    if frame is None or frame.mpp is None:
        raise OutlineError(
            "NDPA measures from the centre of the glass, so it needs its slide (--slide) and that slide's resolution."
        )
    if not all(key in frame.properties for key in _OFFSETS):
        source.note("the slide does not say where it lies on the glass, so it is taken to be at the centre")
    centre = np.array([number(frame.properties.get(key, 0)) for key in _OFFSETS])
    nanometres, middle = np.multiply(frame.mpp, 1000), np.divide(frame.size, 2)
    for view in root.iterfind("ndpviewstate"):
        for annotation in view.iterfind("annotation"):
            on_glass = _geometry(annotation, source)
            geometry = shapely.transform(on_glass, lambda points: (points - centre) / nanometres + middle)
            yield Outline(geometry, view.findtext("title", "").strip())


def _geometry(annotation: Element, source: Source) -> shapely.Geometry:
    pairs = [_pair(point) for point in annotation.iterfind("pointlist/point")]
    match annotation.get("type", "").strip().lower():
        case "circle":
            radius = number(annotation.findtext("radius"))
            x, y = _pair(annotation)
            return source.area(ellipse(source.vertices([(x - radius, y - radius), (x + radius, y + radius)])).tolist())
        case "pin":
            return source.points([_pair(annotation)])
        case "linearmeasure" | "pointer":
            return source.line([_pair(annotation, "1"), _pair(annotation, "2")])
    is_open = annotation.findtext("closed", "").strip() == "0"
    return source.line(pairs) if is_open else source.area(pairs)


def _pair(node: Element, suffix: str = "") -> tuple[float, float]:
    return number(node.findtext(f"x{suffix}")), number(node.findtext(f"y{suffix}"))


FORMAT = OutlineFormat(
    "Hamamatsu NDPA",
    (".ndpa",),
    lambda head: xml_root(head) == "annotations" and bool(_VIEWS.search(head)),
    _read,
)
