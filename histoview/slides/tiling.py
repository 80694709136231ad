"""Overlapping tiles that cover a slide's patches, for a network that maps every pixel; and pooling maps to patches."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histoview.slides.grid import Grid
from histoview.slides.patches import PatchReader
from histoview.slides.source import BadTileError

CORE, MARGIN = 256, 32
"""A tile's map is kept in its core. The margin is context, so that neighbours nearly agree where they meet."""
SIDE = CORE + 2 * MARGIN


@dataclass(frozen=True, eq=False)
class Tiling:
    """Tiles are laid from the slide's (0, 0), in pixels at the patches' resolution, wherever there are `cells`."""

    reader: PatchReader
    cells: np.ndarray

    @cached_property
    def grid(self) -> Grid:
        """Of the tiles' cores."""
        x, y = np.multiply(self.reader.pixel, CORE).tolist()
        patches = self.reader.grid
        width, height = np.multiply(patches.shape[::-1], patches.step) + patches.origin
        return Grid.covering((0, 0, width, height), (x, y))

    @cached_property
    def tiles(self) -> np.ndarray:
        """The cells of `grid` that a patch overlaps."""
        patches, wanted = self.reader.grid, np.zeros(self.grid.shape, bool)
        corners = np.column_stack(np.divmod(self.cells, patches.shape[1])[::-1]) * patches.step + patches.origin
        first, last = (
            np.floor(edge / self.grid.step).astype(int) for edge in (corners + 0.01, corners + patches.step - 0.01)
        )
        for down, across in np.ndindex(*(last - first).max(axis=0)[::-1] + 1):
            columns, rows = np.minimum(first + (across, down), last).T  # noqa: RUF005
            wanted[rows, columns] = True
        return np.flatnonzero(wanted)

    def read(self, tiles: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Pixels (N, SIDE, SIDE, 3), and the positions in `cells` of patches among them that cannot be read."""
        pixels, damaged = np.empty((len(tiles), SIDE, SIDE, 3), np.uint8), []
        for out, tile in zip(pixels, tiles.tolist(), strict=True):
            corner = self._corner(tile) - np.multiply(self.reader.pixel, MARGIN)
            try:
                self.reader.read_square(corner, out)
            except BadTileError:
                damaged += self._read_by_patches(tile, corner, out)
        return pixels, damaged

    def overlaps(self, tile: int, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a core's map of `side` pixels: the patches under it, and their weights down and across.

        The patches are positions in `cells` (rows, columns), -1 for none. The weights are the share of each row or
        column of patches that each row or column of pixels covers.
        """
        patches, spans, weights = self.reader.grid, [], []
        for axis in (1, 0):
            start, step = self._corner(tile)[axis] - patches.origin[axis], patches.step[axis]
            edges = (start + np.arange(side + 1) * (self.grid.step[axis] / side)) / step
            span = np.arange(max(int(edges[0] + 1e-6), 0), min(int(np.ceil(edges[-1] - 1e-6)), patches.shape[1 - axis]))
            spans.append(span)
            weights.append(np.diff(np.clip(edges - span[:, None], 0, 1)).astype(np.float32))
        return self._positions[np.ix_(*spans)], weights[0], weights[1]

    @cached_property
    def _positions(self) -> np.ndarray:
        positions = np.full(self.reader.grid.shape, -1, np.int32)
        positions.flat[self.cells] = np.arange(len(self.cells))
        return positions

    def _corner(self, tile: int) -> np.ndarray:
        return np.multiply(divmod(tile, self.grid.shape[1])[::-1], self.grid.step)

    def _read_by_patches(self, tile: int, corner: np.ndarray, out: np.ndarray) -> list[int]:
        """So that damage costs only the patches that it touches."""
        positions = self.overlaps(tile, 1)[0]
        positions, size = positions[positions >= 0], self.reader.spec.size
        pixels, ok = self.reader.read(self.cells[positions])
        canvas = np.full((SIDE + 2 * size, SIDE + 2 * size, 3), 255, np.uint8)
        places = np.rint((self.reader.grid.corners(self.cells[positions]) - corner) / self.reader.pixel).astype(int)
        for patch, (x, y) in zip(pixels, places + size, strict=True):
            canvas[y : y + size, x : x + size] = patch
        out[:] = canvas[size:-size, size:-size]
        return positions[~ok].tolist()


class PatchMeans:
    """The mean of some maps over each patch, gathered tile by tile."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        self._sums: np.ndarray | None = None
        self._shares = np.zeros(len(tiling.cells), np.float32)

    def add(self, tile: int, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take a core's maps (channels, side, side). Gives the patches that it touched, and a mask of its tissue."""
        positions, down, across = self._tiling.overlaps(tile, maps.shape[-1])
        there = positions >= 0
        if self._sums is None:
            self._sums = np.zeros((len(self._shares), len(maps)), np.float32)
        self._sums[positions[there]] += (down @ maps @ across.T)[:, there].T
        self._shares[positions[there]] += np.outer(down.sum(axis=1), across.sum(axis=1))[there]
        return positions[there], (down.T @ there @ across) > 0

    def of(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(N, channels), from as much of each patch as has come."""
        assert self._sums is not None
        return self._sums[positions] / self._shares[positions, None]
