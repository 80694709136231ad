"""Making a detector's prefilter, and trying its shortcuts on some validation patches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from histoview.detector.dense_experts import DenseExperts, Prefilter, halved
from histoview.detector.experts import Ensemble
from histoview.detector.model import Detector
from histoview.detector.partition import NONE, A
from histoview.detector.prefilter import FLOORS, Shortcuts, check_shortcuts
from histoview.encoders.compute import Compute
from histoview.encoders.dense import HIDDEN
from histoview.encoders.encoder import Encoder
from histoview.encoders.runtime import load_runtime
from histoview.jobs.progress import SILENT, Progress
from histoview.slides.patches import PatchReader
from histoview.slides.tiling import SIDE, Tiling
from histoview.workflows.patching.partition import SlidePartition
from histoview.workflows.patching.patches import outwards, scan
from histoview.workflows.patching.tile_scan import TileScan

_PIXELS_CHECKED, _PATCHES_CHECKED = 300 * 256 * 256, 1500
_TILES_QUANTISED_ON = 36
_STUDENT_COST, _INT8_COST = 0.16, 0.55  # as shares of the experts' own, in 16 bits


def with_shortcuts(
    detector: Detector, student: Encoder | None, slides: Sequence[SlidePartition], compute: Compute, progress: Progress
) -> Detector:
    """Of the two prefilters, the one that costs less with its rescoring. They serve no fusion but the mean."""
    parts = _parts(slides, min(_PATCHES_CHECKED, _PIXELS_CHECKED // detector.card.patches.size**2))
    candidates = []
    if student and detector.dense and detector.fusion.name == "mean":
        from histoview.encoders.cpu import quantised

        tiles = _examples(detector, parts)
        for network, examples in ((student, halved(tiles)), (detector.dense, tiles)):
            candidate = replace(detector, prefilter=quantised(network, examples, progress))
            candidates.append(_taking(candidate, Shortcuts(student=network is student)))
    prefilters = list(filter(None, (each.load_prefilter() for each in candidates)))
    checked = progress.each("Checking shortcuts", parts)
    scored = np.concatenate([_scored(detector, prefilters, *part, compute) for part in checked])
    readable = np.isfinite(scored).all(axis=1)
    truth = np.concatenate([slide.sets[rows] == A for slide, rows in parts])[readable]
    exact, half, *others = scored[readable].T
    best, least = _taking(detector, check_shortcuts(exact, half, truth)), 1.0
    for candidate, figures in zip(candidates, np.reshape(others, (-1, len(FLOORS), 2, len(exact))), strict=True):
        is_student, tried = candidate.card.shortcuts.student, check_shortcuts(exact, half, truth, list(figures))
        if tried.floor and (cost := (_STUDENT_COST if is_student else _INT8_COST) + tried.rescored) < least:
            best, least = _taking(candidate, tried.model_copy(update={"student": is_student})), cost
    return best


def _taking(detector: Detector, shortcuts: Shortcuts) -> Detector:
    return replace(detector, card=detector.card.model_copy(update={"shortcuts": shortcuts}))


def _parts(slides: Sequence[SlidePartition], patches: int) -> list[tuple[SlidePartition, np.ndarray]]:
    """Of a dozen slides, the known patches around one place each: on the edge of the tumour, where there is any."""
    known = sorted((slide for slide in slides if slide.sets.any()), key=lambda slide: bool(slide.tumor))
    chosen, parts = known[:: -(-len(known) // 12)], []
    for slide in chosen:
        rows, grid, cells = np.flatnonzero(slide.sets != NONE), slide.patches.grid, slide.patches.cells
        middle = np.argmax(slide.sets == A) if slide.tumor else rows[len(rows) // 2]
        nearest = outwards(grid, cells[rows], tuple(grid.centres(cells[[middle]])[0]))
        parts.append((slide, np.sort(rows[nearest[: patches // len(chosen) + 1]])))
    return parts


def _examples(detector: Detector, parts: Sequence[tuple[SlidePartition, np.ndarray]]) -> np.ndarray:
    examples = []
    for slide, rows in parts:
        with slide.case.open() as opened:
            tiling = Tiling(PatchReader(opened, detector.card.patches), slide.patches.cells[rows])
            tiles = np.random.default_rng(0).permutation(tiling.tiles)[: _TILES_QUANTISED_ON // len(parts) + 1]
            examples.append(tiling.read(tiles)[0])
    return np.concatenate(examples)


def _scored(
    detector: Detector, prefilters: Sequence[Prefilter], slide: SlidePartition, rows: np.ndarray, compute: Compute
) -> np.ndarray:
    """A row for each patch: its probability in float32 and in 16 bits; then two figures a prefilter and floor."""
    card, cells = detector.card, slide.patches.cells[rows]
    ways = [replace(compute, precision="float32"), replace(compute, precision="auto")]
    with slide.case.open() as opened:
        reader = PatchReader(opened, card.patches)
        if detector.dense is None:
            scored = np.full((len(cells), 2), np.nan)
            for column, way in enumerate(ways):
                ensemble = Ensemble(detector.experts, card.patches.size, card.recipe.views, way)
                for part in scan(reader, cells, ensemble, ensemble.runtimes[0], SILENT):
                    scored[part.rows, column] = detector.probability(part.value)
            return scored
        runtimes = (load_runtime(detector.dense, SIDE, way) for way in ways)
        return _dense(
            detector,
            prefilters,
            Tiling(reader, cells),
            *(DenseExperts(its, len(card.experts), card.recipe.views) for its in runtimes),
        )


def _dense(
    detector: Detector, prefilters: Sequence[Prefilter], tiling: Tiling, exact: DenseExperts, half: DenseExperts
) -> np.ndarray:
    def every_way(pixels: np.ndarray, _: np.ndarray) -> np.ndarray:
        maps = [each(pixels, features=True) for each in (exact, half)]
        for own, doubt in (prefilter(pixels) for prefilter in prefilters):
            for doubted in ((doubt >= floor)[:, None, None, None] for floor in FLOORS):
                maps += [np.where(doubted, maps[1][:, : half.count], own), np.broadcast_to(doubted, own[:, :1].shape)]
        return np.concatenate(maps, axis=1)

    tiles, tried = TileScan(tiling), len(FLOORS) * len(prefilters)
    for _ in tiles.run(every_way, half.runtime, SILENT):
        pass
    widths = [half.count * (1 + HIDDEN)] * 2 + [half.count, 1] * tried
    ways = np.split(np.nan_to_num(tiles.means()), np.cumsum(widths)[:-1], axis=1)
    is_share = [False, False, *[False, True] * tried]
    columns = [
        way[:, 0] if share else detector.probability(half.outputs(way))
        for way, share in zip(ways, is_share, strict=True)
    ]
    return np.column_stack(columns) + 0 * tiles.means()[:, :1]  # NaN where a patch could not be read
