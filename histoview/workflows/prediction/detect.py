"""Running a detector over one slide."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from histoview.detector.model import Detector
from histoview.detector.outlining import lesion_outlines
from histoview.detector.scoring import Scorer
from histoview.detector.slide_rule import CLASSES
from histoview.encoders.compute import Compute
from histoview.jobs.progress import Progress
from histoview.models.model_file import ModelFile
from histoview.slides.fine_map import FineMap, MapWriter
from histoview.slides.focus import blurred
from histoview.slides.patches import PatchReader
from histoview.slides.slide import Slide
from histoview.slides.tiling import Tiling
from histoview.study.case import Case
from histoview.workflows.interface.request import Request
from histoview.workflows.interface.results import PartialMap, SlideResult
from histoview.workflows.patching.patches import Patches, outwards, patches_of, scan
from histoview.workflows.prediction.dense_detection import Show, dense_detection
from histoview.workflows.prediction.patch_result import patch_result

_SECONDS_BETWEEN_MAPS = 0.3
_PIXELS_A_PATCH = 4

_loaded = lru_cache(maxsize=1)(Detector.load)


def detect(request: Request, case: Case, slide: Slide, scratch: Path, progress: Progress) -> SlideResult:
    """Its fine map is left in the folder `scratch`."""
    detector = _loaded(request.model)
    card, out = detector.card, scratch / "map.ome.tif"
    patches = patches_of(case, card.patches, card.tissue_sensitivity, slide)
    reader, cells, show = PatchReader(slide, card.patches), patches.cells, _Preview(case.name, patches, progress)
    if detector.dense:
        maps, fine = dense_detection(detector, Tiling(reader, cells), request, out, show, progress)
    else:
        maps = _patch_maps(reader, patches, request, show, progress)
        fine = _enlarged(maps["probability"], patches, slide, out)
    result = patch_result(case, reader, patches, maps, detector.ood, detector.start, request.compute)
    result = result.model_copy(update={"rule": card.decision.rule_for(request.sensitivity)}).judged()
    if not detector.dense:
        return result.model_copy(update={"fine_map": fine})
    return result.outlined(lesion_outlines(result.lesions, fine)).model_copy(
        update={"fine_map": fine, "map_step": fine.step}
    )


class _Preview:
    """Publishes the heatmap as it grows, a few times a second."""

    def __init__(self, name: str, patches: Patches, progress: Progress) -> None:
        self._name, self._patches, self._progress = name, patches, progress
        self._unshown: list[np.ndarray] = []
        self._shown_at = 0.0

    def __call__(self, rows: np.ndarray, probabilities: Callable[[np.ndarray], np.ndarray]) -> None:
        self._unshown.append(rows)
        if time.monotonic() - self._shown_at > _SECONDS_BETWEEN_MAPS:
            rows, self._unshown, self._shown_at = np.unique(np.concatenate(self._unshown)), [], time.monotonic()
            self._progress.publish(
                PartialMap(self._name, self._patches.grid, self._patches.cells[rows], probabilities(rows))
            )


@lru_cache(maxsize=1)
def _scorer(model: ModelFile, compute: Compute, each_expert: bool) -> Scorer:
    return Scorer(_loaded(model), compute, each_expert)


def _patch_maps(
    reader: PatchReader, patches: Patches, request: Request, show: Show, progress: Progress
) -> dict[str, np.ndarray]:
    scorer = _scorer(request.model, request.compute, request.each_expert)

    def look(pixels: np.ndarray) -> dict[str, np.ndarray]:
        return scorer(pixels) | {"blurred": blurred(pixels, reader.spec.mpp)}

    order = outwards(patches.grid, patches.cells, request.first)
    maps: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(order), np.nan, np.float32))
    for part in scan(reader, patches.cells[order], look, scorer, progress):
        for name, values in part.value.items():
            maps[name][order[part.rows]] = values
        show(order[part.rows], maps["probability"].__getitem__)
    return dict(maps)


def _enlarged(probability: np.ndarray, patches: Patches, slide: Slide, out: Path) -> FineMap:
    """The patches' probabilities as a map file, for a model that has no finer ones."""
    grid = patches.grid
    step = (grid.step[0] / _PIXELS_A_PATCH, grid.step[1] / _PIXELS_A_PATCH)
    left, top = np.rint(np.divide(grid.origin, step)).astype(int).tolist()
    with MapWriter(CLASSES[1:], slide.size, step) as writer:
        for row, values in enumerate(np.nan_to_num(grid.raster(patches.cells, probability))):
            band = np.tile(values.repeat(_PIXELS_A_PATCH), (1, _PIXELS_A_PATCH, 1))
            writer.paint(top + row * _PIXELS_A_PATCH, left, band)
        return writer.save(out, patches.mpp)
