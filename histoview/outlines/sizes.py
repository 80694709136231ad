"""The size of a lesion, as a pathologist measures it."""

import shapely

from histoview.outlines.geometry import polygons_of
from histoview.outlines.outline import longest_diameter

_TOUCHING = 0.5  # pixels


def pieces(area: shapely.Geometry) -> list[shapely.Geometry]:
    """Parts that touch, if only at a corner, are one piece. Parts that do not are never measured together."""
    parts = polygons_of(area)
    if len(parts) < 2:
        return list(parts)
    joined = shapely.get_parts(shapely.union_all(shapely.buffer(parts, _TOUCHING, quad_segs=1)))
    piece, part = shapely.STRtree(parts).query(joined, predicate="intersects")
    return list(shapely.multipolygons(parts[part], indices=piece))


def size_mm(area: shapely.Geometry, mpp: tuple[float, float]) -> float:
    """The longest diameter of its largest piece."""
    return max((longest_diameter(piece, mpp) / 1000 for piece in pieces(area)), default=0.0)
