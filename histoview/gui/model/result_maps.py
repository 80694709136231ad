"""A model's result for a slide, as overlays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from histoview.detector.partition import NONE, A
from histoview.workflows.prediction.heatmap import PROBABILITY_MAP, fine_overlays
from histoview.workflows.prediction.legends import UNSCORED, Categories, Ramp
from histoview.workflows.prediction.overlay import Overlay
from histoview.workflows.prediction.results import SlideResult

PROBABILITY = PROBABILITY_MAP
BY_PATCH = "Probability by patch"
DISAGREEMENT = "Experts' disagreement"
ERRORS = "Errors against outlines"
BLURRED = "Out of focus"
NOT_SCORED = "Not scored"
MOSAIC = "Mosaic"

_ERROR_KINDS = Categories(("Tumour found", "Tumour missed", "False alarm"), ("#009e73", "#ff6a00", "#56b4e9"))
_MASKS = {"blurred": (BLURRED, "#f0e442"), "mosaic": (MOSAIC, "#00f0d0")}


def overlays_of(result: SlideResult) -> list[Overlay]:
    """The first is shown by default. This reads the fine map's header."""
    fine = fine_overlays(result)
    patches = [Overlay(name, result.grid, result.cells, values, legend) for name, values, legend in _maps(result)]
    return fine + [replace(each, name=BY_PATCH) if fine and each.name == PROBABILITY else each for each in patches]


def errors_overlay(result: SlideResult, sets: np.ndarray) -> Overlay:
    """The calls against each patch's set, as `evaluate` counts them."""
    probability = result.maps["probability"]
    tumor, called = sets == A, result.called_tumor
    kinds = np.select([np.isnan(probability), tumor & called, tumor, called & (sets != NONE)], [np.nan, 0, 1, 2], -1)
    return Overlay(ERRORS, result.grid, result.cells, kinds.astype(np.float32), _ERROR_KINDS)


def _maps(result: SlideResult) -> Iterator[tuple[str, np.ndarray, Ramp | Categories]]:
    maps, experts = result.maps, result.experts
    keys = sorted(maps, key=lambda key: (key not in ("probability", "evidence"), key in _MASKS, key))
    for key in keys:
        if key == "probability":
            yield PROBABILITY, maps[key], Ramp(high=result.hottest)
        elif key in experts:
            yield f"Expert {key}", maps[key], Ramp()
            if key == experts[-1] and len(experts) > 1:
                yield DISAGREEMENT, np.ptp([maps[each] for each in experts], axis=0), Ramp()
        elif key in _MASKS:
            name, colour = _MASKS[key]
            yield name, maps[key] - 1, Categories((name,), (colour,))
        else:
            yield key[:1].upper() + key[1:], maps[key], Ramp(high=float(np.nanmax(maps[key], initial=0)))
    if keys and (unscored := np.isnan(maps[keys[0]])).any():
        yield NOT_SCORED, unscored.astype(np.float32) - 1, Categories((NOT_SCORED,), (UNSCORED,))
