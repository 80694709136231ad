"""One shape a line, in well-known text and level-0 pixels, with its class and a tab before it if it has one."""

import re
from collections.abc import Iterator

import shapely

from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source

_START = re.compile(rb"(\xef\xbb\xbf)?\s*([^\t\n]*\t)?(MULTI)?(POLYGON|LINESTRING|POINT)\s*\(", re.IGNORECASE)


def _recognises(head: bytes) -> bool:
    return bool(_START.match(head.lstrip()))


def _read(source: Source) -> Iterator[Outline]:
    for number, line in enumerate(source.data.splitlines(), 1):
        if line.strip():
            try:
                kind, _, text = line.decode("utf-8-sig").strip().rpartition("\t")
                shape = shapely.from_wkt(text)
            except (UnicodeDecodeError, shapely.errors.GEOSException) as error:
                raise OutlineError(f"line {number} is not a shape in well-known text, saved as UTF-8.") from error
            source.vertices(shapely.get_coordinates(shape).tolist())  # holds them to histoview's limits
            yield Outline(shape, kind)


FORMAT = OutlineFormat("WKT", (".wkt",), _recognises, _read)
