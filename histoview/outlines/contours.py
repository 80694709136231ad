"""Between outlines and rasters: smooth contours of a map, and areas painted into pixels."""

import cv2
import numpy as np
import shapely

from histoview.outlines.geometry import merged, polygons_of

_MOST_PIXELS = 4 << 20
_FRACTION_BITS = 4


def contour_area(
    values: np.ndarray, level: float, origin: tuple[float, float], step: tuple[float, float]
) -> shapely.Geometry:
    """Where a map reaches `level`, with holes. Its pixels are `step` apart from `origin`, and are interpolated."""
    finer = int(np.clip(np.sqrt(_MOST_PIXELS / values.size), 1, 4))
    smooth = cv2.resize(values.astype(np.float32), None, fx=finer, fy=finer, interpolation=cv2.INTER_LINEAR)
    rings, tree = cv2.findContours((smooth >= level).astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes: dict[int, list[np.ndarray]] = {}
    for number, ring in enumerate(rings):
        if len(ring) > 2:
            holes.setdefault(int(tree[0, number, 3]), []).append(ring[:, 0])
    outer = [number for number, ring in enumerate(rings) if len(ring) > 2 and tree[0, number, 3] < 0]
    polygons = [shapely.Polygon(rings[number][:, 0], holes.get(number)).simplify(0.75) for number in outer]
    area = merged(
        shapely.buffer(np.array(polygons, object), 0.5, join_style="mitre", mitre_limit=2)
    )  # to pixels' edges
    return shapely.transform(area, lambda points: (points + 0.5) * np.divide(step, finer) + origin)


def paint_area(
    pixels: np.ndarray, area: shapely.Geometry, value: int, origin: tuple[float, float], step: tuple[float, float]
) -> None:
    """Set the `pixels` that `area` covers. They are `step` apart from `origin`."""
    far = np.add(origin, np.multiply(pixels.shape[::-1], step))
    rings = shapely.get_rings(polygons_of(shapely.clip_by_rect(area, *origin, *far)))
    places = [((shapely.get_coordinates(ring) - origin) / step - 0.5) * 2**_FRACTION_BITS for ring in rings]
    if places:
        cv2.fillPoly(pixels, [np.rint(each).astype(np.int32) for each in places], value, shift=_FRACTION_BITS)
