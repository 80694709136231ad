"""The exact share of each grid cell that a region covers.

Edges are cut at the grid lines. By Green's theorem each piece adds a signed trapezium to its own cell and its
whole height to every cell on its right, which one running sum per row delivers. No cell is ever clipped.
"""

import numpy as np
import shapely

from histoview.outlines.geometry import edges_of, polygons_of, spans

_ROUNDING = 1e-10


def cover(
    region: shapely.Geometry, origin: tuple[float, float], step: tuple[float, float], shape: tuple[int, int]
) -> np.ndarray:
    """Shares from 0 to 1 as (rows, columns), for cells laid `step` apart from `origin`. Touching gives 0."""
    rows, columns = shape
    starts, ends = edges_of(shapely.orient_polygons(polygons_of(region)))
    starts, ends = _cut((starts - origin) / step, (ends - origin) / step, (columns, rows))
    x, y = ((starts + ends) / 2).T
    counts = (y >= 0) & (y < rows) & (x < columns)
    x, y, height = np.maximum(x[counts], 0), y[counts], (starts - ends)[counts, 1]

    column = x.astype(np.int64)
    cell = y.astype(np.int64) * (columns + 1) + column
    beyond = height * (x - column)
    changes = np.bincount(
        np.concatenate([cell, cell + 1]), np.concatenate([height - beyond, beyond]), rows * (columns + 1)
    )
    shares = np.cumsum(changes.reshape(rows, columns + 1)[:, :-1], axis=1, dtype=np.float64)
    shares[shares < _ROUNDING] = 0
    shares[shares > 1 - _ROUNDING] = 1
    return shares


def _cut(starts: np.ndarray, ends: np.ndarray, extent: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Cut edges, given in cells, so that no piece crosses a grid line."""
    for axis, last_line in enumerate(extent):
        a, b = starts[:, axis], ends[:, axis]
        first = np.maximum(np.floor(np.minimum(a, b)) + 1, 0)
        stop = np.maximum(np.minimum(np.ceil(np.maximum(a, b)), last_line + 1), first)
        edge, line = spans(first, stop)
        line = np.where((a < b)[edge], line, (first + stop - 1)[edge] - line)  # in the order of travel
        cuts = starts[edge] + ((line - a[edge]) / (b - a)[edge])[:, None] * (ends - starts)[edge]
        cuts[:, axis] = line
        starts, ends = np.insert(starts, edge + 1, cuts, axis=0), np.insert(ends, edge, cuts, axis=0)
    return starts, ends
