"""Making a detector's prefilter, and trying its shortcuts on some validation patches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from histoview.detector.dense_experts import DenseExperts, Prefilter, doubt, halved
from histoview.detector.experts import Ensemble
from histoview.detector.model import Detector
from histoview.detector.partition import NONE, A
from histoview.detector.prefilter import check_shortcuts
from histoview.encoders.compute import Compute
from histoview.encoders.encoder import Encoder
from histoview.encoders.runtime import load_runtime
from histoview.jobs.progress import SILENT, Progress
from histoview.slides.patches import PatchReader
from histoview.slides.tiling import SIDE, Tiling
from histoview.workflows.patching.partition import SlidePartition
from histoview.workflows.patching.patches import outwards, scan
from histoview.workflows.patching.tile_scan import TileScan

_PIXELS_CHECKED, _PATCHES_CHECKED = 300 * 256 * 256, 1500
_TILES_QUANTISED_ON = 48


def with_shortcuts(
    detector: Detector, student: Encoder | None, slides: Sequence[SlidePartition], compute: Compute, progress: Progress
) -> Detector:
    """The prefilter is fused by the mean, so it serves no other fusion."""
    parts = _parts(slides, min(_PATCHES_CHECKED, _PIXELS_CHECKED // detector.card.patches.size**2))
    if student and detector.fusion.name == "mean":
        from histoview.encoders.cpu import quantised

        detector = replace(detector, prefilter=quantised(student, _examples(detector, parts), progress))
    scored = np.concatenate([_scored(detector, *part, compute) for part in progress.each("Checking shortcuts", parts)])
    truth = np.concatenate([slide.sets[rows] == A for slide, rows in parts])
    readable = np.isfinite(scored).all(axis=1)
    exact, half, *prefiltered = scored[readable].T
    shortcuts = check_shortcuts(exact, half, truth[readable], *prefiltered)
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
            examples.append(halved(tiling.read(tiles)[0]))
    return np.concatenate(examples)


def _scored(detector: Detector, slide: SlidePartition, rows: np.ndarray, compute: Compute) -> np.ndarray:
    """A row for each patch: its probability in float32 and in 16 bits; then the prefilter's, and its doubt."""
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
        experts = [
            DenseExperts(load_runtime(detector.dense, SIDE, way), len(card.experts), card.recipe.views) for way in ways
        ]
        columns = [_dense(detector, Tiling(reader, cells), each) for each in experts]
        if detector.prefilter:
            columns += _prefiltered(detector, Tiling(reader, cells), experts[0])
    return np.column_stack(columns)


def _dense(detector: Detector, tiling: Tiling, experts: DenseExperts) -> np.ndarray:
    tiles = TileScan(tiling)
    for _ in tiles.run(lambda pixels, _: experts(pixels, features=True), experts.runtime, SILENT):
        pass
    means = tiles.means()
    return np.where(np.isfinite(means[:, 0]), detector.probability(experts.outputs(np.nan_to_num(means))), np.nan)


def _prefiltered(detector: Detector, tiling: Tiling, experts: DenseExperts) -> list[np.ndarray]:
    prefilter, tiles, doubts = (
        Prefilter(detector.prefilter_runtime(), experts.count),
        TileScan(tiling),
        np.zeros(len(tiling.cells)),
    )
    for tile in tiles.run(lambda pixels, _: prefilter(pixels), prefilter.runtime, SILENT):
        doubts[tile.patches] = np.maximum(doubts[tile.patches], doubt(tile.maps[None]))
    return [detector.probability(experts.outputs(np.nan_to_num(tiles.means()))), doubts]
