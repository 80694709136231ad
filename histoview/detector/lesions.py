"""From a map of patch probabilities to lesions, and to a call for the slide."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
import shapely

from histoview.detector.calibration import Calibration
from histoview.encoders.model_file import Frozen
from histoview.outlines.outline import longest_diameter
from histoview.slides.grid import Grid

CONFIDENT = 0.9
"""One patch this probable is a finding and flags its slide, whatever lies around it."""


@dataclass(frozen=True, eq=False)
class Lesion:
    """Patches over the threshold that touch, by a side or a corner. Sizes are good to about a patch."""

    grid: Grid
    mpp: tuple[float, float]
    cells: np.ndarray
    """Its most probable patch comes first."""
    score: float
    peak: float
    """The probability of that patch."""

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
    def geometry(self) -> shapely.Geometry:
        return self.grid.area(self.cells)


class SlideRule(Frozen):
    """How a detector reads its own map."""

    statistic: Literal["lesion", "share"] = "lesion"
    patch_threshold: float
    calibration: Calibration = Calibration()
    """From the logarithm of the statistic to the probability that the slide has tumour."""
    slide_threshold: float = 0.5

    def measure(self, grid: Grid, cells: np.ndarray, probability: np.ndarray) -> float:
        """The logarithm of the statistic: the best lesion's evidence, or the share of tumour patches."""
        if self.statistic == "share":
            return float(np.log(tumour_share(probability) + 1e-4))
        evidence, found = _log_evidence(grid, cells, probability), self._found(probability)
        return float(evidence[found].max() if found.any() else evidence.max())

    def call(self, grid: Grid, cells: np.ndarray, probability: np.ndarray) -> tuple[float, bool]:
        """The probability that the slide has tumour, and whether it is flagged."""
        chance = float(self.calibration(np.array(self.measure(grid, cells, probability))))
        return chance, chance >= self.slide_threshold or bool(np.any(probability >= CONFIDENT))

    def lesions(self, grid: Grid, mpp: tuple[float, float], cells: np.ndarray, probability: np.ndarray) -> list[Lesion]:
        """The findings, best first."""
        found = np.flatnonzero(self._found(probability))
        if not len(found):
            return []
        mask = np.zeros(grid.shape, np.uint8)
        mask.flat[cells[found]] = 1
        labels = cv2.connectedComponents(mask, connectivity=8)[1].flat[cells[found]]
        order = np.lexsort((-probability[found], labels))
        scale = self.calibration if self.statistic == "lesion" else Calibration()
        scores = scale(_log_evidence(grid, cells, probability))
        groups = np.split(found[order], np.flatnonzero(np.diff(labels[order])) + 1)
        lesions = [Lesion(grid, mpp, cells[g], float(scores[g].max()), float(probability[g[0]])) for g in groups]
        return sorted(lesions, key=lambda lesion: -lesion.score)

    def _found(self, probability: np.ndarray) -> np.ndarray:
        return probability >= min(self.patch_threshold, CONFIDENT)


def tumour_share(probability: np.ndarray) -> float:
    """The share of the scored patches that are more likely tumour than not."""
    return float(np.sum(probability >= 0.5) / max(1, np.isfinite(probability).sum()))


def _log_evidence(grid: Grid, cells: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """A patch's evidence is the number of tumour patches expected among it and its eight neighbours."""
    picture = np.nan_to_num(grid.raster(cells, probability))
    sums = cv2.boxFilter(picture, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.log(sums.flat[cells].clip(1e-6))
