"""What a review confirms: which findings it decides, how large its lesions are, and its conclusion."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from histoview.detector.lesions import Lesion
from histoview.outlines.classes import Role, UnknownClassError
from histoview.outlines.geometry import polygons_of
from histoview.outlines.outline import Outline, longest_diameter
from histoview.outlines.regions import tumour_region
from histoview.study.teaching.reviews import Decision, Review, covered_cells

MICRO_MM, MACRO_MM = 0.2, 2.0
TUMOR_PRESENT, NO_TUMOR, UNCERTAIN = "Tumour present", "No tumour", "Uncertain"
_TOUCHING = 0.5  # pixels


def size_class(diameter_mm: float) -> str:
    """A nodal deposit's class by its longest diameter, as in CAMELYON17. Give it only a drawn or confirmed size."""
    if diameter_mm > MACRO_MM:
        return "macrometastasis"
    return "micrometastasis" if diameter_mm > MICRO_MM else "isolated tumour cells"


def size_text(length_mm: float, *, lymph_node: bool = False) -> str:
    """Never rounded down onto the limit of a class. Only a deposit in a lymph node has one."""
    digits = 3 if any(limit < length_mm < limit + 0.005 for limit in (MICRO_MM, MACRO_MM)) else 2
    return f"{length_mm:.{digits}f} mm" + f", {size_class(length_mm)}" * lymph_node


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


def confirmed_tumor(decisions: Sequence[Decision]) -> shapely.Geometry:
    """The accepted and drawn lesions, less what was later found benign."""
    lesions = []
    for place, decision in enumerate(decisions):
        if decision.is_lesion:
            later = [each.geometry for each in decisions[place + 1 :] if each.verdict == "benign"]
            lesions.append(decision.geometry.difference(shapely.union_all(later)))
    return shapely.union_all(lesions)


def known_tumor(outlines: Sequence[Outline], classes: Mapping[str, Role]) -> shapely.Geometry:
    """The outlined tumour; none while the meaning of an outline's class is unknown."""
    try:
        return tumour_region(outlines, classes)
    except UnknownClassError:
        return shapely.Polygon()


def largest_mm(decisions: Sequence[Decision], outlined: shapely.Geometry, mpp: tuple[float, float]) -> float:
    """Among the confirmed lesions and the `outlined` tumour."""
    return size_mm(shapely.union(confirmed_tumor(decisions), outlined), mpp)


def conclusion_of(review: Review) -> str:
    """The signer's, while their sign-off holds. One that names none speaks through its lesions."""
    if not (review.sign_off and review.is_signed_off):
        return ""
    marked = TUMOR_PRESENT if any(each.is_lesion for each in review.decisions) else "No lesion marked"
    return review.sign_off.conclusion or marked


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
