"""Dividing a map among its distinct peaks, so that neighbours stay apart however low the threshold is."""

import numpy as np

from histoview.slides.grid import Grid

_AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def summits(grid: Grid, cells: np.ndarray, heights: np.ndarray, dip: float) -> np.ndarray:
    """For each of `cells`, which must come highest first, the position in `cells` of the peak that it belongs to.

    Each climbs to its highest neighbour. A peak is distinct only if every way to a higher one dips under `dip`
    times its own height; otherwise it is part of the hill to which the way is highest.
    """
    count, (rows, columns) = len(cells), np.divmod(cells, grid.shape[1])
    position = np.full(np.add(grid.shape, 2), count)
    position[rows + 1, columns + 1] = own = np.arange(count)
    neighbours = np.stack([position[rows + 1 + down, columns + 1 + right] for down, right in _AROUND])
    tops = _ends(np.minimum(neighbours.min(axis=0), own))

    saddles, side = np.nonzero((neighbours < own).T)
    near, far = tops[saddles], tops[neighbours[side, saddles]]
    crossings = np.flatnonzero((near != far) & (heights[saddles] >= dip * heights[np.maximum(near, far)]))
    joined, height = tops.tolist(), heights.tolist()

    def root(at: int) -> int:
        while joined[at] != at:
            joined[at] = joined[joined[at]]
            at = joined[at]
        return at

    for saddle, one, other in np.column_stack([saddles, near, far])[crossings].tolist():
        higher, lower = sorted((root(one), root(other)))
        if height[saddle] >= dip * height[lower]:
            joined[lower] = higher
    return _ends(np.array(joined))


def _ends(steps: np.ndarray) -> np.ndarray:
    """Where following `steps` from each position comes to rest."""
    while not np.array_equal(further := steps[steps], steps):
        steps = further
    return steps
