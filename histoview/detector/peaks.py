"""Peak segmentation: dividing a map of tumour probability into its distinct peaks, with the evidence for each."""

import heapq
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from histoview.slides.grid import Grid

PATCHES_ACROSS = 3
"""The side of the window in which a peak gathers its evidence, in the model's patches."""
LEAST_EVIDENCE = 0.5
"""In patches. Every peak with this much is found, and none with less is a finding."""

_LOWEST_CONTOUR = 0.15  # or a slight peak would spread over all the tissue
_FLOOD = 8 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE | 1 << 8


@dataclass(frozen=True, eq=False)
class Peak:
    cells: np.ndarray
    """Those that touch it and keep half of its height, the highest first."""
    height: float
    evidence_mm2: float
    """The area of tumour expected in the window around it, and in its probable cells beyond."""


def cell_mm2(grid: Grid, mpp: tuple[float, float]) -> float:
    return float(np.prod(grid.step) * np.prod(mpp)) / 1e6


def find_peaks(
    grid: Grid, mpp: tuple[float, float], cells: np.ndarray, probability: np.ndarray, patch_um: float, fewest: int
) -> list[Peak]:
    """All that have `LEAST_EVIDENCE`, and `fewest` weaker ones; the strongest first. Cells may be finer than patches.

    The window with the largest sum gives a peak, which is taken off the map with its slopes; and so on.
    So no peak borrows evidence from a stronger one beside it.
    """
    patch = max(1, round(patch_um / (grid.step[0] * mpp[0])))
    reach = PATCHES_ACROSS * patch // 2
    left = np.pad(np.nan_to_num(grid.raster(cells, probability)), reach)
    sums = cv2.boxFilter(left, -1, (2 * reach + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    rows, columns = np.add(np.divmod(cells, grid.shape[1]), reach)
    queue = list(zip((-sums[rows, columns]).tolist(), rows.tolist(), columns.tolist(), strict=True))
    heapq.heapify(queue)
    flooded, weak, peaks = np.zeros(np.add(left.shape, 2), np.uint8), count(1), []
    while queue:
        was, row, column = heapq.heappop(queue)
        window = left[row - reach : row + reach + 1, column - reach : column + reach + 1]
        if not (total := float(window.sum())):
            continue
        if total < -was * 0.9999:  # part of it has gone to a stronger peak
            heapq.heappush(queue, (-total, row, column))
            continue
        if total < LEAST_EVIDENCE * patch**2 and next(weak) > fewest:
            break
        top = np.unravel_index(window.argmax(), window.shape)
        height, seed = float(window[top]), (int(column - reach + top[1]), int(row - reach + top[0]))
        contour = max(height / 2, _LOWEST_CONTOUR)
        x, y, width, tall = *seed, 1, 1
        if height >= contour:
            x, y, width, tall = cv2.floodFill(left, flooded, seed, 0, (height - contour,), (1,), _FLOOD)[3]
        flooded[seed[1] + 1, seed[0] + 1] = 1
        around = np.s_[y - patch : y + tall + patch, x - patch : x + width + patch]
        extent = flooded[1:-1, 1:-1][around]
        down, across = np.add(np.nonzero(extent), [[y - patch], [x - patch]])
        heights = left[down, across]
        beyond = heights[np.maximum(abs(down - row), abs(across - column)) > reach]
        evidence = (total + float(beyond[beyond >= 0.5].sum())) * cell_mm2(grid, mpp)
        slopes = cv2.dilate(extent, np.ones((2 * patch + 1,) * 2, np.uint8)).astype(bool) & (left[around] < contour)
        left[around][slopes] = left[down, across] = extent[:] = 0
        own = (down - reach) * grid.shape[1] + across - reach
        peaks.append(Peak(own[np.argsort(-heights, kind="stable")], float(heights.max()), evidence))
        heapq.heappush(queue, (was, row, column))
    return sorted(peaks, key=lambda peak: -peak.evidence_mm2)
