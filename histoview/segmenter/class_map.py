"""What is taken from a class map, block by block: each class's smooth outline, and its overlap with the truth."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
import shapely

from histoview.metrics.overlap import confusion
from histoview.outlines.contours import contour_area
from histoview.outlines.cover import cover
from histoview.outlines.geometry import merged, polygons_of
from histoview.slides.fine_map import CERTAIN, FineMap
from histoview.slides.grid import Grid

_BLOCK, _RIM = 480, 8
_BLUR = 0.5
_SPECK = 2  # pixels of the map


def class_outlines(fine: FineMap, size: tuple[int, int], classes: int) -> list[shapely.Geometry]:
    """Where each class is the likeliest, on a slide of `size`."""
    pieces: list[list[shapely.Geometry]] = [[] for _ in range(classes)]
    for block, values, grid in _blocks(fine, size, _RIM):
        glass = np.where(values.any(axis=0), np.uint8(0), np.uint8(CERTAIN))
        smooth = np.stack([cv2.GaussianBlur(each.astype(np.float32), (0, 0), _BLUR) for each in (*values, glass)])
        second, best = np.partition(smooth, -2, axis=0)[-2:]
        for own, its_pieces in zip(smooth, pieces, strict=False):
            if (lead := own - np.where(own == best, second, best)).max() > 0:
                its_pieces.append(contour_area(lead, 1e-3, grid.origin, grid.step).intersection(block))
    parts = [polygons_of(merged(its)) for its in pieces]
    return [shapely.MultiPolygon(list(its[shapely.area(its) >= _SPECK * np.prod(fine.step)])) for its in parts]


def overlap_with(fine: FineMap, size: tuple[int, int], classes: int, truths: Sequence[shapely.Geometry]) -> np.ndarray:
    """Level-0 pixels as (truths, classes): how much of each region, on tissue, is likeliest to be of each class."""
    trees, matrix = [shapely.STRtree(polygons_of(each)) for each in truths], np.zeros((len(truths), classes))
    for block, values, grid in _blocks(fine, size, 0):
        covers = np.zeros((len(trees), *grid.shape), np.float32)
        for its, tree in zip(covers, trees, strict=True):
            if len(near := tree.geometries[tree.query(block)]):
                its[:] = cover(shapely.clip_by_rect(near, *block.bounds), grid.origin, grid.step, grid.shape)
        matrix += confusion(covers * values.any(axis=0), values.argmax(axis=0), classes)
    return matrix * np.prod(fine.step)


def _blocks(fine: FineMap, size: tuple[int, int], rim: int) -> Iterator[tuple[shapely.Geometry, np.ndarray, Grid]]:
    """Those with tissue: each one's place on the slide, and the map of it with `rim` more pixels all round."""
    rows, columns = Grid.covering((0, 0, *size), fine.step).shape
    for top, left in product(range(0, rows, _BLOCK), range(0, columns, _BLOCK)):
        corners = np.array([[left, top], [left + _BLOCK, top + _BLOCK]])
        within = corners + np.array([[0.5 - rim], [rim - 0.5]])
        values, grid = fine.read((within * fine.step).ravel().tolist(), 2 * _BLOCK)
        if values.any():
            yield shapely.box(*np.minimum(corners * fine.step, size).ravel()), values, grid
