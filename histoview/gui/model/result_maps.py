"""A model's result for a slide, as overlays."""

import numpy as np

from histoview.detector.partition import NONE, A
from histoview.workflows.interface.legends import UNSCORED, Categories
from histoview.workflows.interface.overlay import Overlay
from histoview.workflows.interface.registry import kind_named
from histoview.workflows.interface.results import SlideResult

ERRORS = "Errors against outlines"
NOT_SCORED = "Not scored"

_ERROR_KINDS = Categories(("Tumour found", "Tumour missed", "False alarm"), ("#009e73", "#ff6a00", "#56b4e9"))


def overlays_of(result: SlideResult) -> list[Overlay]:
    """The first is shown by default. It reads files."""
    overlays = kind_named(result.kind).overlays(result)
    unscored = np.isnan(overlays[0].values)
    return overlays + [result.mask(NOT_SCORED, unscored, UNSCORED)] * bool(unscored.any())


def errors_overlay(result: SlideResult, sets: np.ndarray) -> Overlay:
    """The calls against each patch's set, as `evaluate` counts them."""
    probability = result.maps["probability"]
    tumor, called = sets == A, result.called_tumor
    kinds = np.select([np.isnan(probability), tumor & called, tumor, called & (sets != NONE)], [np.nan, 0, 1, 2], -1)
    return Overlay(ERRORS, result.grid, result.cells, kinds.astype(np.float32), _ERROR_KINDS)
