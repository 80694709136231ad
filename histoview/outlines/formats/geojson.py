"""GeoJSON as QuPath reads and writes it."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import shapely

from histoview.outlines import limits
from histoview.outlines.classes import CUT_OUT
from histoview.outlines.colours import class_colours
from histoview.outlines.geometry import holed, merged, polygons_of, require_uncrowded
from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source, too_deep

_START = re.compile(rb"[\x80-\xff]{0,3}\s*[\[{]")
_SIGNS = re.compile(rb'"type"\s*:\s*"Feature(Collection)?"|"coordinates"\s*:\s*\[\s*\[\s*\[|\A\s*\[\s*\]\s*\Z')
_CLASS_KEYS = ("classification", "class", "class_name", "label")
_CUT_OUT_OF = "histoview.cut_out_of"


def _recognises(head: bytes) -> bool:
    return bool(_START.match(head) and _SIGNS.search(head))


def _read(source: Source) -> Iterator[Outline]:
    limits.require_at_most(source.data.count(b'"geometry"'), limits.MAX_OUTLINES, "outlines")
    return _outlines(source.json(), source, 0)


def _outlines(node: Any, source: Source, depth: int) -> Iterator[Outline]:
    if depth > limits.MAX_NESTING:
        raise too_deep()
    if isinstance(node, list):
        for child in node:
            yield from _outlines(child, source, depth + 1)
    elif not isinstance(node, dict):
        raise OutlineError("it lists something that is not a GeoJSON feature.")
    elif "features" in node:
        yield from _outlines(node["features"], source, depth + 1)
    elif "geometry" in node or node.get("type") == "Feature":
        properties = _table(node.get("properties"))
        if properties.get("objectType", properties.get("object_type")) != "root":
            kind, name = _kind(properties), _text(properties.get("name"))
            metadata = _table(properties.get("metadata"))
            if cut_out := kind == CUT_OUT and _CUT_OUT_OF in metadata:
                kind = _text(metadata[_CUT_OUT_OF])
            measurements = _measurements(properties)
            for geometry in _geometries(node.get("geometry"), source, depth):
                yield Outline(geometry, kind, name, cut_out, measurements)
        yield from _outlines(properties.get("childObjects") or [], source, depth + 1)
    else:
        yield from map(Outline, _geometries(node, source, depth))


def _geometries(node: Any, source: Source, depth: int) -> Iterator[shapely.Geometry]:
    if depth > limits.MAX_NESTING:
        raise too_deep()
    if node is None:
        yield shapely.Polygon()
        return
    shape = _text(_table(node).get("type"))
    if shape == "GeometryCollection":
        for part in _list(node.get("geometries")):
            yield from _geometries(part, source, depth + 1)
        return
    coordinates = _list(_table(node).get("coordinates"))
    if any(_table(node.get("plane")).get(axis) for axis in "zt"):
        source.note("an outline drawn on another focal plane is used as if on the first")
    match shape:
        case "Polygon":
            yield _polygon(coordinates, source)
        case "MultiPolygon":
            parts = [_polygon(rings, source) for rings in coordinates]
            whole = shapely.MultiPolygon(list(polygons_of(parts)) if parts else [])
            require_uncrowded(whole)
            yield whole if whole.is_valid else merged(parts)
        case "Point":
            yield source.points([coordinates] if coordinates else [])
        case "MultiPoint":
            yield source.points(coordinates)
        case "LineString":
            yield source.line(coordinates)
        case "MultiLineString":
            yield from (source.line(_list(line)) for line in coordinates)
        case _:
            raise OutlineError(f"it has a geometry of the unknown type {shape[:40]!r}.")


def _polygon(rings: Any, source: Source) -> shapely.Geometry:
    return holed([source.vertices(_list(ring)) for ring in _list(rings) or [[]]], source.filled)


def _kind(properties: dict[str, Any]) -> str:
    kind = next((properties[key] for key in _CLASS_KEYS if properties.get(key) is not None), None)
    if isinstance(kind, dict):
        kind = kind.get("name") or kind.get("names")
    return ": ".join(map(_text, kind)) if isinstance(kind, list) else _text(kind)


def _measurements(properties: dict[str, Any]) -> dict[str, float]:
    listed = properties.get("measurements")
    if isinstance(listed, list):  # before QuPath 0.4
        listed = {_text(_table(entry).get("name")): _table(entry).get("value") for entry in listed}
    numbers = ((name, value) for name, value in _table(listed).items() if isinstance(value, int | float))
    return {name: float(value) for name, value in numbers if abs(value) < 1e300}


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    """JSON can spell half a surrogate pair, which no file or widget can hold."""
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int | float) else ""


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise OutlineError("a geometry's coordinates are missing, or are not lists of (x, y).")
    return value


def read_written(path: Path) -> tuple[Outline, ...]:
    """A file that `as_text` wrote, however large."""
    features = json.loads(path.read_bytes())["features"]
    return tuple(outline for feature in features for outline in _outlines(feature, Source(b""), 0))


def as_text(outlines: Sequence[Outline]) -> str:
    colours = class_colours(outline.kind for outline in outlines)
    features = ",\n".join(json.dumps(_feature(each, colours[each.kind]), separators=(",", ":")) for each in outlines)
    return f'{{"type":"FeatureCollection","features":[\n{features}\n]}}\n'


def _feature(outline: Outline, colour: str) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "annotation"}
    if outline.name:
        properties["name"] = outline.name
    if outline.cut_out:
        properties |= {"classification": {"name": CUT_OUT}, "metadata": {_CUT_OUT_OF: outline.kind}}
    elif outline.kind:
        properties["classification"] = {"name": outline.kind, "color": list(bytes.fromhex(colour[1:]))}
    if measured := {name: float(value) for name, value in outline.measurements.items() if math.isfinite(value)}:
        properties["measurements"] = measured
    return {"type": "Feature", "geometry": outline.geometry.__geo_interface__, "properties": properties}


FORMAT = OutlineFormat("QuPath GeoJSON", (".geojson", ".json"), _recognises, _read, from_bounds=True)
