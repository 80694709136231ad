"""The mosaic: a tenth of a slide's patches that still shows every colour of its tissue."""

import math
from dataclasses import dataclass

import numpy as np

from histoview.classifier.recipe import MosaicRule
from histoview.slides.grid import Grid

POINTS = 4
"""A patch's colour is taken at this many points each way."""

_HAEMATOXYLIN = np.array([1.88, -0.07, -0.60])  # from optical density in red, green and blue; Ruifrok and Johnston


@dataclass(frozen=True)
class Mosaic:
    """For each of a slide's tissue `cells`: its colour cluster, and whether it is in the mosaic."""

    grid: Grid
    cells: np.ndarray
    clusters: np.ndarray
    chosen: np.ndarray


def colours_of(overview: np.ndarray, size: tuple[int, int], grid: Grid, cells: np.ndarray) -> np.ndarray:
    """(N, points, 3) colours of each patch, from the `overview` of a slide that is `size` pixels at level 0."""
    within = (np.indices((POINTS, POINTS)).reshape(2, -1).T + 0.5) / POINTS * grid.step
    shape = np.array(overview.shape[1::-1])
    points = ((grid.corners(cells)[:, None] + within) * shape / size).astype(np.int32).clip(0, shape - 1)
    return overview[points[..., 1], points[..., 0]]


def draw_mosaic(colours: np.ndarray, rule: MosaicRule, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's cluster, and whether it is drawn. Every cluster gives the same share, rounded up."""
    clusters = _clustered(np.hstack([colours.mean(axis=1), colours.std(axis=1)]), rule.clusters, seed)
    share = min(1, max(rule.share, rule.least / len(colours)))
    rng = np.random.default_rng(seed)
    members = (np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters))
    drawn = np.concatenate([rng.permutation(rows)[: math.ceil(share * len(rows) - 1e-9)] for rows in members])
    richest = np.argsort(-haematoxylin(colours[drawn]), kind="stable")[: math.ceil(rule.cellularity * len(drawn))]
    return clusters, np.isin(np.arange(len(colours)), drawn[richest])


def haematoxylin(colours: np.ndarray) -> np.ndarray:
    return (-np.log((colours + 1.0) / 256) @ _HAEMATOXYLIN).mean(axis=1)


def _clustered(descriptions: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    distinct = len(np.unique(descriptions, axis=0))
    return KMeans(min(count, distinct), random_state=seed).fit_predict(descriptions)
