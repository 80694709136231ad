"""What a review confirms: which findings it decides, how large its lesions are, and their class."""

from collections.abc import Sequence

import numpy as np
import shapely

from histoview.detector.lesions import Lesion
from histoview.outlines.outline import longest_diameter
from histoview.study.teaching.reviews import Decision, covered_cells

MICRO_MM, MACRO_MM = 0.2, 2.0


def size_class(diameter_mm: float) -> str:
    """A nodal deposit's class by its longest diameter, as in CAMELYON17. Give it only a drawn or confirmed size."""
    if diameter_mm > MACRO_MM:
        return "macrometastasis"
    return "micrometastasis" if diameter_mm > MICRO_MM else "isolated tumour cells"


def diameter_mm(geometry: shapely.Geometry, mpp: tuple[float, float]) -> float:
    return longest_diameter(geometry, mpp) / 1000


def largest_mm(decisions: Sequence[Decision], outlined: shapely.Geometry, mpp: tuple[float, float]) -> float:
    """The longest diameter among the confirmed lesions and the `outlined` tumour. Lesions that touch are one."""
    lesions = []
    for place, decision in enumerate(decisions):
        if decision.is_lesion:
            later = [each.geometry for each in decisions[place + 1 :] if each.verdict == "benign"]
            lesions.append(decision.geometry.difference(shapely.union_all(later)))
    joined = shapely.get_parts(shapely.union_all(lesions))
    return max((diameter_mm(each, mpp) for each in (*lesions, *joined, *shapely.get_parts(outlined))), default=0.0)


class Matcher:
    """Finds the decision on each of a result's findings by place, so that it holds for another model's too."""

    def __init__(self, lesions: Sequence[Lesion]) -> None:
        self._lesions = lesions
        self._sizes = np.array([len(lesion.cells) for lesion in lesions], int)
        self._known: dict[Decision, list[int]] = {}
        self._owners = np.full(np.prod(lesions[0].grid.shape) if lesions else 0, -1)
        if lesions:
            self._owners[np.concatenate([each.cells for each in lesions])] = np.arange(len(lesions)).repeat(self._sizes)

    def decided(self, decisions: Sequence[Decision]) -> dict[int, Decision]:
        """The latest decision on each finding that has one, by the finding's position."""
        return {finding: decision for decision in decisions for finding in self.findings_of(decision)}

    def findings_of(self, decision: Decision) -> list[int]:
        """Those that it covers by half or more and, if it is a lesion, one that holds half of it."""
        if not self._lesions or decision.origin == "mark":
            return []
        if decision not in self._known:
            cells, shares = covered_cells(decision.geometry, self._lesions[0].grid)
            shared = np.bincount(self._owners[cells] + 1, shares, len(self._lesions) + 1)[1:]
            whole = np.minimum(self._sizes, shares.sum()) if decision.is_lesion else self._sizes
            self._known[decision] = np.flatnonzero((shared > 0) & (shared >= whole / 2)).tolist()
        return self._known[decision]
