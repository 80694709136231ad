"""A detector's results, written by hand."""

import numpy as np

from histoview.detector.benign_peaks import BenignPeaks
from histoview.detector.slide_rule import SlideRule
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.prediction.result_folder import keep_result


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
