"""A model's result for a slide, as overlays."""

import numpy as np

from histoview.gui.model.overlays import Overlay, Ramp
from histoview.study.results import SlideResult

PROBABILITY = "Tumour probability"


def overlays_of(result: SlideResult) -> list[Overlay]:
    """Evidence comes before attention, since it locates tumour better."""
    overlays = []
    for key, values in sorted(result.maps.items(), key=lambda item: item[0] not in ("probability", "evidence")):
        if key == "probability":
            name, ramp = PROBABILITY, Ramp(mark=result.threshold)
        else:
            name, ramp = key.replace("_", " ").capitalize(), Ramp(high=float(np.nanmax(values, initial=0)))
        overlays.append(Overlay(name, result.grid, result.cells, values, ramp))
    return overlays
