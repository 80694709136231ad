"""How much of the tissue is tumour, by area, once the reviewer's decisions are applied to a model's result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import shapely

from histoview.errors import HistoviewError
from histoview.outlines.classes import role_of
from histoview.outlines.cover import cover
from histoview.outlines.geometry import polygons_of
from histoview.slides.grid import Grid
from histoview.slides.tissue import Tissue
from histoview.study.case import Case
from histoview.study.confirmed import Matcher, confirmed_tumor
from histoview.study.reviews import Decision, Review, read_review
from histoview.study.settings import Settings, SlideRecord
from histoview.workflows.interface.overlay import box_of
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.patching.patches import tissue_of

_BLOCK = 512


@dataclass(frozen=True)
class TumorPercentage:
    """Tissue that was not scored counts in `unscored_mm2` alone, unless a lesion was drawn on it."""

    tumor_mm2: float
    tissue_mm2: float
    unscored_mm2: float
    undecided: int
    """How many of the slide's findings count as tumour for want of a decision."""

    @property
    def percent(self) -> float | None:
        """From 0 to 100. None where there is no scored tissue."""
        return 100 * self.tumor_mm2 / self.tissue_mm2 if self.tissue_mm2 else None

    @property
    def text(self) -> str:
        """Some tumour is never rounded to none."""
        if self.percent is None:
            return "n/a"
        return "< 0.1%" if 0 < self.percent < 0.1 else f"{self.percent:.1f}%"


def tumor_percentage(
    result: SlideResult,
    region: shapely.Geometry | None = None,
    *,
    review: Review | None = None,
    case: Case | None = None,
) -> TumorPercentage:
    """Of all the tissue, or of that in `region` (level-0 pixels). Rejected findings leave, and drawn lesions count.

    A detector's tumour is its findings; a segmenter's is where a tumour class is the most probable.
    `review` is by default the slide's own. Give a study's `case` to use the study's meanings of classes.
    """
    case = case or Case(SlideRecord.model_construct(name=result.name, path=result.path))
    return TumorMeter(result, case).measure(region, (review or read_review(case)).decisions)


def may_be_shown(result: SlideResult) -> bool:
    """Not where the model cannot assess the slide, since a low figure would read as an all-clear."""
    return result.is_reliable or result.is_flagged


class TumorMeter:
    """Measures one result again and again, block by block, and detects its tissue only once."""

    def __init__(self, result: SlideResult, case: Case) -> None:
        self._result, self._case = result, case

    @cached_property
    def tumor_channels(self) -> list[int]:
        """Those of a class map that mean tumour."""
        classes = self._result.fine_map.channels if self._result.fine_map else ()
        return [
            at for at, name in enumerate(classes) if len(classes) > 1 and role_of(name, self._case.classes) == "tumor"
        ]

    def measure(self, region: shapely.Geometry | None, decisions: Sequence[Decision]) -> TumorPercentage:
        result = self._result
        if not ((result.rule or self.tumor_channels) and result.mpp):
            raise HistoviewError(f"The result for {result.name} has no map of tumour to measure.")
        region = shapely.box(*box_of(result.grid)) if region is None else _areas(shapely.make_valid(region))
        unscored = result.cells[np.isnan(next(iter(result.maps.values())))]
        decided = Matcher(result.lesions).decided(decisions)
        undecided = [each for at, each in enumerate(result.lesions) if not each.faint and at not in decided]
        found = [each.outline for each in undecided if each.outline]
        if by_patches := [each.cells for each in undecided if not each.outline]:
            found.append(result.grid.area(np.concatenate(by_patches)))
        benign = _areas(shapely.union_all([each.geometry for each in decisions if each.verdict == "benign"]))
        marked = _areas(shapely.union_all(found)).difference(benign).union(_areas(confirmed_tumor(decisions)))
        blind = result.grid.area(unscored).difference(marked) if len(unscored) else shapely.Polygon()
        model_areas = _areas(region.difference(shapely.union_all([marked, benign, blind])))
        tumor_areas, blind = _areas(region.intersection(marked)), _areas(region.intersection(blind))
        seen, sums = _areas(region.difference(blind)), np.zeros(2)
        for grid, tissue, tumor in self._class_blocks(region) if self.tumor_channels else self._mask_blocks(region):
            counts = (_sum(tissue, tumor_areas, grid) + _sum(tumor, model_areas, grid), _sum(tissue, seen, grid))
            sums += np.multiply(counts, grid.step[0] * grid.step[1])
        mm2 = result.mpp[0] * result.mpp[1] / 1e6
        return TumorPercentage(float(min(sums) * mm2), float(sums[1] * mm2), blind.area * mm2, len(undecided))

    @cached_property
    def _tissue(self) -> Tissue:
        """A detector's map is 0 on benign tissue as on glass, and its patches overhang the tissue."""
        with self._case.open() as slide:
            return tissue_of(self._case, slide, Settings().tissue_sensitivity)

    def _mask_blocks(self, region: shapely.Geometry) -> Iterator[tuple[Grid, np.ndarray, None]]:
        for grid, place in _blocks(self._tissue.grid, region):
            yield grid, self._tissue.mask[place], None

    def _class_blocks(self, region: shapely.Geometry) -> Iterator[tuple[Grid, np.ndarray, np.ndarray]]:
        fine, patches = self._result.fine_map, self._result.grid
        assert fine
        scored = shapely.intersection(region, patches.area(self._result.cells))
        width, height = map(math.ceil, box_of(patches)[2:])
        for grid, _ in _blocks(Grid.covering((0, 0, width, height), fine.step), scored):
            inside = np.add(box_of(grid), np.multiply((*fine.step, *fine.step), (0.5, 0.5, -0.5, -0.5)))
            chances, grid = fine.read(inside.tolist(), _BLOCK)
            tissue = chances.max(axis=0) > 0
            yield grid, tissue, tissue & np.isin(chances.argmax(axis=0), self.tumor_channels)


def _blocks(grid: Grid, region: shapely.Geometry) -> Iterator[tuple[Grid, tuple[slice, slice]]]:
    """The squares of `grid` that touch `region`, and their rows and columns."""
    shapely.prepare(region)
    for row, column in product(*(range(0, side, _BLOCK) for side in grid.shape)):
        x, y = grid.corners(np.array([row * grid.shape[1] + column]))[0].tolist()
        block = Grid((x, y), grid.step, (min(_BLOCK, grid.shape[0] - row), min(_BLOCK, grid.shape[1] - column)))
        if region.intersects(shapely.box(*box_of(block))):
            yield block, np.s_[row : row + _BLOCK, column : column + _BLOCK]


def _areas(geometry: shapely.Geometry) -> shapely.Geometry:
    return shapely.MultiPolygon(list(polygons_of(geometry)))


def _sum(mask: np.ndarray | None, area: shapely.Geometry, grid: Grid) -> float:
    """The pixels of `mask` that lie in `area`, counting parts of pixels."""
    if mask is None or not mask.any() or not area.intersects(shapely.box(*box_of(grid))):
        return 0.0
    return float(cover(area, grid.origin, grid.step, grid.shape)[mask.astype(bool)].sum())
