"""Lesion-level FROC by the CAMELYON16 rules.

The organisers work on a mask with 8 micron pixels. Here their rules apply to the outlines themselves,
so memory follows the number of vertices and not the size of the slide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from histoview.metrics.measures import Curve, Tally
from histoview.outlines.geometry import merged, polygons_of, solid

RATES = (0.25, 0.5, 1, 2, 4, 8)
"""False positives per slide."""
MARGIN_MICRONS = 37.5
ISOLATED_CELLS_MICRONS = 275


@dataclass(frozen=True)
class Hits:
    """One slide: each lesion's best probability, 0 if it was missed, and those of the false positives."""

    lesions: np.ndarray
    false_positives: np.ndarray


@dataclass(frozen=True)
class Froc:
    """`score` is the mean of the `sensitivities` at `RATES`. `curve` is sensitivity (y) by rate (x)."""

    score: float
    sensitivities: tuple[float, ...]
    curve: Curve


def match_detections(tumor: shapely.Geometry | None, mpp: tuple[float, float], detections: ArrayLike) -> Hits:
    """Score one slide's detections, rows of (probability, x, y) in level-0 pixels, against its tumour.

    Repeat hits are free, and hits on isolated tumour cells count neither way.
    """
    found = np.asarray(detections, float).reshape(-1, 3)
    targets = _targets(shapely.transform(tumor or shapely.Polygon(), lambda points: points * mpp))
    target, detection = shapely.STRtree(shapely.points(found[:, 1:] * mpp)).query(targets, predicate="intersects")
    best = np.zeros(len(targets))
    np.maximum.at(best, target, found[detection, 0])
    is_lesion = np.array([_major_axis(each) >= ISOLATED_CELLS_MICRONS for each in targets], bool)
    return Hits(best[is_lesion], np.delete(found[:, 0], detection))


def froc(slides: Sequence[Hits], weights: ArrayLike | None = None) -> Froc | None:
    """Over all slides, those without tumour too; None if there is no lesion. `weights` repeat slides.

    Each rate takes the curve's first point at or above it, or the last point, as the organisers' script does.
    """
    repeats = np.ones(len(slides)) if weights is None else np.asarray(weights, float)
    lesions = repeats @ [len(slide.lesions) for slide in slides]
    if not lesions:
        return None
    parts = [part for slide in slides for part in (slide.lesions, slide.false_positives)]
    sizes, scores = [len(part) for part in parts], np.concatenate(parts)
    is_lesion = np.repeat([True, False] * len(slides), sizes)
    tally = Tally.of(is_lesion, scores, np.repeat(repeats.repeat(2), sizes) * (scores > 0))
    rates = np.cumsum(np.r_[0, tally.negatives]) / repeats.sum()
    sensitivity = np.cumsum(np.r_[0, tally.positives]) / lesions
    reached = sensitivity[np.minimum(np.searchsorted(rates, RATES), len(rates) - 1)]
    return Froc(float(reached.mean()), tuple(reached.tolist()), Curve(rates, sensitivity, np.r_[np.inf, tally.scores]))


def _targets(tumor: shapely.Geometry) -> np.ndarray:
    """The connected areas within the margin of tumour, holes filled. Everything is in microns."""
    grown = merged(shapely.buffer(shapely.simplify(polygons_of(tumor), 0.25), MARGIN_MICRONS))
    return polygons_of(merged(solid(polygons_of(grown))))


def _major_axis(polygon: shapely.Polygon) -> float:
    """The long axis of the ellipse that has the polygon's second moments."""
    ring = shapely.get_coordinates(polygon) - shapely.get_coordinates(polygon.centroid)
    a, b = ring[:-1], ring[1:]
    triangles = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
    covariance = sum((corner.T * triangles) @ corner for corner in (a, b, a + b)) / (12 * triangles.sum())
    return float(4 * np.sqrt(np.linalg.eigvalsh(covariance)[-1]))
