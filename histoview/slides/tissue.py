"""Where the tissue is on a slide, and which patches hold some."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from histoview.errors import HistoviewError
from histoview.slides.grid import Grid
from histoview.slides.slide import Slide
from histoview.slides.stain import tissue_mask

if TYPE_CHECKING:
    from shapely import Geometry

_MASK_MPP = 8.0
_MOST_MASK_PIXELS = 20_000_000
_UNKNOWN_MPP = 0.5  # only sizes the mask of a slide without a resolution, which can be shown but has no patches
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Tissue:
    """A mask over the slide's bounds. `grid` places its pixels."""

    mask: np.ndarray
    grid: Grid

    def patches(self, grid: Grid) -> np.ndarray:
        """The sorted cells of `grid` that are at least 2% tissue.

        A cell's outermost mask pixels do not count: compression smears its neighbours' colour that far.
        """
        (left, right), (top, bottom) = (self._spans(grid, axis) for axis in (0, 1))
        cells = [np.empty(0, np.int64)]
        for row in range(grid.shape[0]):
            band = self.mask[top[row] : bottom[row]]
            if band.any():
                running = np.concatenate([[0], band.sum(axis=0, dtype=np.int32).cumsum()])
                count = running[right] - running[left]
                cells.append(row * grid.shape[1] + np.flatnonzero(count > _LEAST_SHARE * len(band) * (right - left)))
        return np.concatenate(cells)

    def _spans(self, grid: Grid, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The first and past-the-last mask pixel of each column (axis 0) or row (axis 1) of cells."""
        edges = grid.origin[axis] - self.grid.origin[axis] + np.arange(grid.shape[1 - axis] + 1) * grid.step[axis]
        edges = np.rint(edges / self.grid.step[axis]).astype(np.int64)
        length = self.mask.shape[1 - axis]
        start = edges[:-1].clip(0, length - 1)
        stop = np.maximum(edges[1:], start + 1).clip(max=length)
        margin = stop - start >= 6
        return start + margin, stop - margin

    def corrected(self, add: "Geometry | None" = None, remove: "Geometry | None" = None) -> "Tissue":
        """The mask with a user's corrections, in level-0 pixels. Where they overlap, `remove` wins."""
        mask = self.mask.copy()
        for area, value in ((add, True), (remove, False)):
            if area is not None:
                self._paint(mask, area, value)
        return Tissue(mask, self.grid)

    def _paint(self, mask: np.ndarray, area: "Geometry", value: bool) -> None:
        import shapely

        for polygon in shapely.get_parts(shapely.get_parts(area)):
            if isinstance(polygon, shapely.Polygon) and not polygon.is_empty:
                rings = [
                    (shapely.get_coordinates(ring) - self.grid.origin) / self.grid.step - 0.5
                    for ring in shapely.get_rings(polygon)
                ]
                left, top = np.floor(rings[0].min(axis=0)).clip(0).astype(int)
                right, bottom = np.ceil(rings[0].max(axis=0) + 1).clip(0).astype(int)
                window = mask[top:bottom, left:right]
                if window.size:
                    inside = np.zeros(window.shape, np.uint8)
                    points = [np.rint((ring - (left, top)) * 16).astype(np.int32) for ring in rings]
                    window[cv2.fillPoly(inside, points, 1, shift=4).view(bool)] = value


def detect_tissue(slide: Slide, sensitivity: float = 0.5) -> Tissue:
    """Find the tissue. A higher `sensitivity`, from 0 to 1, keeps fainter stain.

    Parts that cannot be read count as tissue, so that they are reported as unscored and never as glass.
    """
    if not 0 <= sensitivity <= 1:
        raise HistoviewError(f"The tissue sensitivity must be from 0 to 1, not {sensitivity:g}.")
    mpp = max(slide.mpp or (_UNKNOWN_MPP,))
    grid = Grid.covering(slide.bounds, (_mask_downsample(slide, mpp),) * 2)
    overview = slide.overview(grid)
    mask = tissue_mask(overview.pixels, mpp * grid.step[0], sensitivity)
    for place in overview.damaged:
        mask[place] = True
    return Tissue(mask, grid)


def _mask_downsample(slide: Slide, mpp: float) -> float:
    """Near 8 microns a pixel, or coarser for a huge slide, and a whole multiple of a level."""
    least = math.sqrt(slide.bounds[2] * slide.bounds[3] / _MOST_MASK_PIXELS)
    wanted = 2.0 ** max(round(math.log2(_MASK_MPP / mpp)), math.ceil(math.log2(least)), 0)
    level = slide.levels[slide.level_for(wanted)].downsample
    return level * max(round(wanted / level), 1)
