"""A detector's results, written by hand."""

import cv2
import numpy as np

from histoview.detector.benign_peaks import BenignPeaks
from histoview.detector.slide_rule import SlideRule
from histoview.slides.fine_map import MapWriter
from histoview.slides.grid import Grid
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.prediction.result_folder import FINE_MAP, keep_result


def plain_rule(patch_um, level=0.6):
    """A peak with `level` patches of evidence is a finding, and flags a slide of any size."""
    benign = BenignPeaks(threshold_mm2=level * (patch_um / 1000) ** 2, per_mm2=1, mean_excess_mm2=0, peaks=10)
    return SlideRule(patch_um=patch_um, benign=benign)


def write_findings(folder, slide, scores, grid, level=0.6, **fields):
    """`scores` maps cells to probabilities. The slide is at 0.5 microns per pixel."""
    cells = np.arange(grid.shape[0] * grid.shape[1])
    values = np.full(len(cells), 0.001, np.float32)
    values[list(scores)] = list(scores.values())
    fields = {"status": "ok", "mpp": (0.5, 0.5), "rule": plain_rule(grid.step[0] / 2, level)} | fields
    result = SlideResult(name=slide.stem, path=slide, grid=grid, cells=cells, maps={"probability": values}, **fields)
    keep_result(folder, result.judged())
    return folder


def stained_half():
    """Pixels of 2048 x 1536, of which the left half is tissue."""
    pixels = np.full((1536, 2048, 3), 243, np.uint8)
    pixels[:, :1024] = np.random.default_rng(0).normal((190, 110, 180), 18, (1536, 1024, 3)).clip(0, 255)
    return pixels


def write_fine_result(folder, slide, chances, classes=("tumor",), step=16.0, unscored=(), **fields):
    """`chances` is (classes, rows, columns). A patch has the mean of its pixels."""
    folder.mkdir(exist_ok=True)
    size = tuple(round(side * step) for side in chances.shape[:0:-1])
    grid = Grid.covering((0, 0, *size), (256.0, 256.0))
    with MapWriter(classes, size, (step, step)) as writer:
        writer.paint(0, 0, chances)
        writer.save(folder / f"{slide.stem}{FINE_MAP}", (0.5, 0.5))
    means = [cv2.resize(each, grid.shape[::-1], interpolation=cv2.INTER_AREA).ravel() for each in np.float32(chances)]
    for each in means:
        each[list(unscored)] = np.nan
    maps = dict(zip(classes if len(classes) > 1 else ["probability"], means, strict=True))
    fields |= {"name": slide.stem, "path": slide, "status": "ok", "mpp": (0.5, 0.5), "map_step": (step, step)}
    fields.setdefault("kind", "detector" if len(means) == 1 else "segmenter")
    keep_result(folder, SlideResult(**fields, grid=grid, cells=np.arange(len(means[0])), maps=maps))
    return folder
