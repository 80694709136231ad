"""From a map of patch probabilities to lesions, and to a call for the slide."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
import shapely

from histoview.detector.calibration import Calibration
from histoview.detector.hills import summits
from histoview.encoders.model_file import Frozen
from histoview.outlines.outline import longest_diameter
from histoview.slides.grid import Grid

_CONFIDENT = (0.9, 0.99)
_EXTENT = 0.25


@dataclass(frozen=True, eq=False)
class Lesion:
    """A distinct peak of the map, as far as it keeps a quarter of its height. Sizes are good to about a patch."""

    grid: Grid
    mpp: tuple[float, float]
    cells: np.ndarray
    """Its most probable patch comes first."""
    margin: np.ndarray
    """The lower patches on its slopes that are still over the threshold. They add nothing to its size."""
    score: float
    peak: float
    """The probability of its most probable patch."""
    faint: bool
    """None of its patches is more likely tumour than not, and it would not flag the slide."""

    @property
    def centre(self) -> tuple[float, float]:
        """The middle of its most probable patch."""
        x, y = self.grid.centres(self.cells[:1])[0]
        return float(x), float(y)

    @property
    def area_mm2(self) -> float:
        return len(self.cells) * float(np.prod(self.grid.step) * np.prod(self.mpp)) / 1e6

    @property
    def diameter_mm(self) -> float:
        return longest_diameter(self.geometry, self.mpp) / 1000

    @cached_property
    def box(self) -> tuple[float, float, float, float]:
        """(left, top, right, bottom), at far less cost than its geometry."""
        corners = self.grid.corners(self.cells)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), (corners.max(axis=0) + self.grid.step).tolist()
        return left, top, right, bottom

    @cached_property
    def geometry(self) -> shapely.Geometry:
        return self.grid.area(self.cells)


class SlideRule(Frozen):
    """How a detector reads its own map."""

    statistic: Literal["lesion", "share"] = "lesion"
    patch_threshold: float
    calibration: Calibration = Calibration()
    """From the logarithm of the statistic to the probability that the slide has tumour."""
    slide_threshold: float = 0.5
    confident: float = _CONFIDENT[0]
    """One patch this probable is a finding and flags its slide, whatever lies around it."""

    def measure(self, grid: Grid, cells: np.ndarray, probability: np.ndarray) -> float:
        """The logarithm of the statistic: the best lesion's evidence, or the share of tumour patches."""
        if self.statistic == "share":
            return float(np.log(tumour_share(probability) + 1e-4))
        evidence, found = _log_evidence(grid, cells, probability), self._found(probability)
        return float(evidence[found].max() if found.any() else evidence.max())

    def call(self, grid: Grid, cells: np.ndarray, probability: np.ndarray) -> tuple[float, bool]:
        """The probability that the slide has tumour, and whether it is flagged."""
        chance = float(self.calibration(np.array(self.measure(grid, cells, probability))))
        return chance, chance >= self.slide_threshold or bool(np.any(probability >= self.confident))

    def lesions(self, grid: Grid, mpp: tuple[float, float], cells: np.ndarray, probability: np.ndarray) -> list[Lesion]:
        """The findings, best first, and the faint ones last. Each patch over the threshold is in one, or its margin."""
        found = np.flatnonzero(self._found(probability))
        if not len(found):
            return []
        found = found[np.argsort(-probability[found], kind="stable")]
        scale = self.calibration if self.statistic == "lesion" else Calibration()
        scores = scale(_log_evidence(grid, cells, probability))[found]
        cells, heights = cells[found], probability[found]
        peaks = summits(grid, cells, heights, _EXTENT)
        order = np.argsort(peaks, kind="stable")
        lesions = []
        for hill in np.split(order, np.flatnonzero(np.diff(peaks[order])) + 1):
            score, peak = float(scores[hill].max()), float(heights[hill[0]])
            inside = heights[hill] >= _EXTENT * peak
            faint = peak < 0.5 and score < min(self.slide_threshold, 0.5)
            lesions.append(Lesion(grid, mpp, cells[hill[inside]], cells[hill[~inside]], score, peak, faint))
        return sorted(lesions, key=lambda lesion: (lesion.faint, -lesion.score))

    def _found(self, probability: np.ndarray) -> np.ndarray:
        return probability >= min(self.patch_threshold, self.confident)


def confident_level(benign_maps: Iterable[np.ndarray]) -> float:
    """Halfway from the most probable patch on these benign slides to certainty, but from 0.9 to 0.99."""
    highest = max((float(values.max()) for values in benign_maps), default=0)
    return float(np.clip((1 + highest) / 2, *_CONFIDENT))


def tumour_share(probability: np.ndarray) -> float:
    """The share of the scored patches that are more likely tumour than not."""
    return float(np.sum(probability >= 0.5) / max(1, np.isfinite(probability).sum()))


def _log_evidence(grid: Grid, cells: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """A patch's evidence is the number of tumour patches expected among it and its eight neighbours."""
    picture = np.nan_to_num(grid.raster(cells, probability))
    sums = cv2.boxFilter(picture, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.log(sums.flat[cells].clip(1e-6))
