"""HALO's XML: layers of regions, a tree that it shares with ImageScope."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from histoview.outlines.geometry import ellipse, less_smaller, require_uncrowded
from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source, xml_root

_VERTEX = re.compile(rb"<(\w+:)?V\s")
_LAYERS = re.compile(rb"<(\w+:)?(Regions\b|Annotations\b[^<>]*(/>|>\s*</))")


def has_layers(head: bytes) -> bool:
    return xml_root(head) == "Annotations" and bool(_LAYERS.search(head))


def vertices_of(region: Element, source: Source) -> np.ndarray:
    return source.vertices([(vertex.get("X"), vertex.get("Y")) for vertex in region.iterfind("Vertices/*")])


def is_negative(region: Element) -> bool:
    return region.get("NegativeROA", "").strip().lower() in ("1", "true")


def drawn(shape: str, points: np.ndarray, source: Source) -> shapely.Geometry:
    """The geometry of a region. Rectangles and ellipses may be given by two corners."""
    match shape:
        case "rectangle" if len(points) == 2:
            return source.filled(np.column_stack([points[[0, 1, 1, 0], 0], points[[0, 0, 1, 1], 1]]))
        case "ellipse" if len(points) == 2:
            return source.area(ellipse(points).tolist())
        case "polygon" | "rectangle" | "ellipse":
            return source.filled(points)
        case "ruler":
            return source.line(points.tolist())
        case "pin":
            return source.points(points.tolist())
    raise OutlineError(f"it has a region of the unknown type {shape[:40]!r}.")


def with_holes(layer: list[Outline]) -> Iterator[Outline]:
    """A negative region is a hole in its own layer. One that meets nothing there stays a cut-out."""
    areas, holes = (
        np.array([o.geometry if o.has_area and o.cut_out == wanted else None for o in layer], object)
        for wanted in (False, True)
    )
    require_uncrowded(np.concatenate([areas, holes]))
    hosted = set(shapely.STRtree(areas).query(holes, predicate="intersects")[0])
    for index, (outline, left) in enumerate(zip(layer, less_smaller(areas, holes), strict=True)):
        if index not in hosted:
            yield outline if left is None else replace(outline, geometry=left)


def _read(source: Source) -> Iterator[Outline]:
    for position, layer in enumerate(source.xml().iterfind("Annotation"), 1):
        kind, outlines = layer.get("Name") or f"Layer {position}", []
        for region in layer.iterfind("Regions/Region"):
            geometry = drawn(region.get("Type", "Polygon").strip().lower(), vertices_of(region, source), source)
            outlines.append(Outline(geometry, kind, cut_out=is_negative(region)))
        yield from with_holes(outlines)


FORMAT = OutlineFormat(
    "HALO XML",
    (".annotations", ".xml"),
    lambda head: has_layers(head) and bool(_VERTEX.search(head)),
    _read,
    from_bounds=True,
)
