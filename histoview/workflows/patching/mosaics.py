"""A slide's mosaic, made from its overview and kept in the cache."""

from histoview.classifier.mosaic import POINTS, Mosaic, colours_of, draw_mosaic
from histoview.classifier.recipe import MosaicRule
from histoview.slides.grid import PatchSpec
from histoview.study.cache import Arrays, cached
from histoview.study.case import Case
from histoview.study.methods import versioned
from histoview.workflows.patching.patches import patches_of

_LONGEST_OVERVIEW = 4096


def mosaic_of(case: Case, spec: PatchSpec, sensitivity: float, rule: MosaicRule, seed: int) -> Mosaic:
    """It runs no network, so the window may call it."""
    patches = patches_of(case, spec, sensitivity)

    def draw() -> Arrays:
        with case.open() as slide:
            longest = min(round(POINTS * max(slide.size) / patches.grid.size) + 1, _LONGEST_OVERVIEW)
            colours = colours_of(slide.thumbnail(longest), slide.size, patches.grid, patches.cells)
        return dict(zip(("clusters", "chosen"), draw_mosaic(colours, rule, seed), strict=True))

    return Mosaic(
        patches.grid, patches.cells, **cached(case.cache, "mosaic", versioned("mosaic", patches.key, rule, seed), draw)
    )
