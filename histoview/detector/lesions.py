"""A lesion as a detector sees it: a peak of its map, with a place and a size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from histoview.outlines.sizes import size_mm
from histoview.slides.grid import Grid

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Lesion:
    """One piece, out to where the map falls under half of its peak."""

    grid: Grid
    mpp: tuple[float, float]
    cells: np.ndarray
    """Its most probable patch comes first."""
    score: float
    """The probability that the slide would have if this were its best finding."""
    peak: float
    """The probability of its most probable patch."""
    faint: bool
    """Benign tissue often gives its like. It is no finding, only one of the best peaks that remain."""
    scanned: Box | None = None
    """The slide's (left, top, right, bottom), which the last patches overhang."""
    outline: shapely.Geometry | None = None
    """From the fine map, where the model makes one."""

    @property
    def centre(self) -> tuple[float, float]:
        """The middle of its most probable patch."""
        x, y = self.grid.centres(self.cells[:1])[0]
        return float(x), float(y)

    @property
    def area_mm2(self) -> float:
        return self.geometry.area * float(np.prod(self.mpp)) / 1e6

    @property
    def diameter_mm(self) -> float:
        return size_mm(self.geometry, self.mpp)

    @cached_property
    def box(self) -> Box:
        """(left, top, right, bottom), at far less cost than its geometry."""
        if self.outline:
            return self.outline.bounds
        corners = self.grid.corners(self.cells)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), (corners.max(axis=0) + self.grid.step).tolist()
        return left, top, right, bottom

    @cached_property
    def geometry(self) -> shapely.Geometry:
        area = self.outline or self.grid.area(self.cells)
        return area.intersection(shapely.box(*self.scanned)) if self.scanned else area
