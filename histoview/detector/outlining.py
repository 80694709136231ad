"""Giving each lesion a smooth outline from the fine map."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from histoview.detector.lesions import Lesion
from histoview.outlines.contours import contour_area, paint_area
from histoview.outlines.geometry import polygons_of
from histoview.slides.fine_map import CERTAIN, FineMap

_LONGEST = 1024
_SPECK = 0.01  # of the largest part's area


def lesion_outlines(lesions: Sequence[Lesion], fine: FineMap) -> dict[int, shapely.Geometry]:
    """By each lesion's first cell. That of a probable one may reach a patch beyond its own, but not into another's."""
    areas = [lesion.grid.area(lesion.cells) for lesion in lesions]
    tree, outlines = shapely.STRtree(areas), {}
    for number, (lesion, own) in enumerate(zip(lesions, areas, strict=True)):
        reach = own.buffer(lesion.grid.step[0], join_style="mitre") if lesion.peak >= 0.5 else own
        (values,), grid = fine.read(reach.bounds, _LONGEST)
        zones = np.zeros(values.shape, np.uint8)
        for area, zone in [
            (reach, 1),
            *((areas[other], 0) for other in tree.query(reach) if other != number),
            (own, 2),
        ]:
            paint_area(zones, area, zone, grid.origin, grid.step)
        smooth = cv2.GaussianBlur(values.astype(np.float32) / CERTAIN, (0, 0), 0.8) * (zones > 0)
        level = min(0.5, float(smooth[zones == 2].max(initial=0)) / 2)
        parts = polygons_of(contour_area(smooth, max(level, 1 / CERTAIN), grid.origin, grid.step))
        if len(parts := parts[shapely.intersects(parts, own)]):
            outlines[int(lesion.cells[0])] = shapely.union_all(
                parts[shapely.area(parts) >= _SPECK * shapely.area(parts).max()]
            )
    return outlines
