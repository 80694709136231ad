"""Running a detector over one slide."""

import time
from functools import lru_cache

import numpy as np

from histoview.detector.model import Detector
from histoview.detector.scoring import Scorer
from histoview.encoders.compute import Compute
from histoview.encoders.model_file import ModelFile
from histoview.errors import SlideError
from histoview.jobs.progress import Progress
from histoview.slides.focus import blurred
from histoview.slides.patches import PatchReader
from histoview.slides.slide import Slide
from histoview.study.case import Case
from histoview.study.patching.features import unreadable
from histoview.study.patching.patches import Patches, patches_of, scan
from histoview.study.prediction.request import Request
from histoview.study.prediction.results import PartialMap, SlideResult

_PATCHES_FOR_FAMILIARITY = 28
_SECONDS_BETWEEN_MAPS = 0.3
_BLOCK = 8


def detect(request: Request, case: Case, slide: Slide, progress: Progress) -> SlideResult:
    detector, scorer = _prepared(request.model, request.compute, request.each_expert)
    card = detector.card
    patches = patches_of(case, card.patches, card.tissue_sensitivity, slide)
    reader, cells = PatchReader(slide, card.patches), patches.cells
    maps = _maps(reader, patches, scorer, request.first, progress)
    probability = maps["probability"]
    scored = np.isfinite(probability)
    if not scored.any():
        raise SlideError(f"None of the patches of {case.name} could be read.")

    spread = np.random.default_rng(0).permutation(cells[scored])[:_PATCHES_FOR_FAMILIARITY]
    x, y, width, height = slide.bounds
    return SlideResult(
        name=case.name,
        path=case.path,
        status="ok" if scored.all() else "incomplete",
        unscored=1 - scored.mean(),
        unfamiliar=scorer.is_unfamiliar(reader.read(np.sort(spread))[0]),
        message="" if scored.all() else unreadable(case.name, int(np.sum(~scored)), len(cells)).message,
        mpp=patches.mpp,
        model_mpp=card.patches.mpp,
        scanned=(x, y, x + width, y + height),
        rule=card.decision.rule_for(request.sensitivity),
        grid=patches.grid,
        cells=cells,
        maps=maps,
    ).judged()


@lru_cache(maxsize=1)
def _prepared(model: ModelFile, compute: Compute, each_expert: bool) -> tuple[Detector, Scorer]:
    detector = Detector.load(model)
    return detector, Scorer(detector, compute, each_expert)


def _maps(
    reader: PatchReader,
    patches: Patches,
    scorer: Scorer,
    first: tuple[float, float] | None,
    progress: Progress,
) -> dict[str, np.ndarray]:
    def look(pixels: np.ndarray) -> dict[str, np.ndarray]:
        return scorer(pixels) | {"blurred": blurred(pixels, reader.spec.mpp)}

    order = _outwards(patches, first) if first else np.arange(len(patches.cells))
    maps: dict[str, np.ndarray] = {}
    unshown, shown_at = [], 0.0
    for part in scan(reader, patches.cells[order], look, scorer, progress):
        rows = order[part.rows]
        for name, values in part.value.items():
            if name not in maps:
                maps[name] = np.full(len(order), np.nan, np.float32)
            maps[name][rows] = values
        unshown.append(rows)
        if time.monotonic() - shown_at > _SECONDS_BETWEEN_MAPS:
            rows, unshown, shown_at = np.concatenate(unshown), [], time.monotonic()
            progress.publish(
                PartialMap(reader.slide.name, patches.grid, patches.cells[rows], maps["probability"][rows])
            )
    return maps


def _outwards(patches: Patches, point: tuple[float, float]) -> np.ndarray:
    """Positions of the patches, block by block from the nearest to `point`. Patches of a block share tiles."""
    side = np.multiply(patches.grid.step, _BLOCK)
    blocks = patches.grid.centres(patches.cells) // side
    return np.lexsort((*blocks.T, np.hypot(*((blocks + 0.5) * side - point).T)))
