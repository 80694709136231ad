"""A result's findings, or its weightiest patches, as outlines for QuPath."""

from collections.abc import Iterable

import numpy as np
import shapely

from histoview.outlines.outline import Outline
from histoview.workflows.prediction.results import SlideResult


def outlines_of(result: SlideResult) -> Iterable[Outline]:
    """Their class is not plain `Tumor`, so that a model's findings are never read back as the truth."""
    for rank, lesion in enumerate(result.lesions, 1):
        measurements = {"score": lesion.score, "peak_probability": lesion.peak}
        measurements |= {"area_mm2": lesion.area_mm2, "diameter_mm": lesion.diameter_mm}
        kind = "Predicted tumor (faint)" if lesion.faint else "Predicted tumor"
        yield Outline(lesion.geometry, kind, f"Finding {rank}", measurements=measurements)
    for rank, row in enumerate(result.weightiest(), 1):
        x, y, size = result.squares(row[None])[0]
        if np.isfinite(size):
            measurements = {name: float(result.maps[name][row]) for name in ("evidence", "attention")}
            square = shapely.box(x, y, x + size, y + size)
            yield Outline(
                square, f"Evidence for {result.label or 'no call'}", f"Patch {rank}", measurements=measurements
            )
