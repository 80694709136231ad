"""Passing a slide's tiles through a dense network, and pooling what comes of them to its patches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from histoview.encoders.dense import STRIDE
from histoview.jobs.progress import Progress
from histoview.jobs.threads import overlapped
from histoview.slides.tiling import CORE, PatchMeans, Tiling
from histoview.workflows.patching.patches import Pace, outwards

_SIDE = CORE // STRIDE


@dataclass(frozen=True)
class MappedTile:
    maps: np.ndarray
    """(channels, side, side), of the tile's core."""
    row: int
    column: int
    """Where that starts in the slide's whole map."""
    patches: np.ndarray
    """The positions in the cells of those that it touches."""
    tissue: np.ndarray
    """A mask of the pixels that lie on them."""
    rimmed: np.ndarray
    """`maps`, with as much around the core as they came with."""


class TileScan:
    def __init__(self, tiling: Tiling) -> None:
        self.tiling, self._means = tiling, PatchMeans(tiling)
        self._damaged = np.zeros(len(tiling.cells), bool)

    def run(
        self,
        work: Callable[[np.ndarray, np.ndarray], np.ndarray],
        pace: Pace,
        progress: Progress,
        first: tuple[float, float] | None = None,
    ) -> Iterator[MappedTile]:
        """`work` takes tiles' pixels and numbers, and gives their cores' maps. Those near `first` come first."""
        tiling = self.tiling
        tiles = tiling.tiles[outwards(tiling.grid, tiling.tiles, first)]

        def read_and_work(start: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
            some = tiles[start : start + pace.chunk]
            pixels, damaged = tiling.read(some)
            return some, work(pixels, some), damaged

        with progress.task(tiling.reader.slide.name, len(tiles)) as task:
            for some, maps, damaged in overlapped(read_and_work, range(0, len(tiles), pace.chunk), pace.threads):
                self._damaged[damaged] = True
                for tile, its in zip(some.tolist(), maps, strict=True):
                    row, column = (_SIDE * each for each in divmod(tile, tiling.grid.shape[1]))
                    rim = (its.shape[1] - _SIDE) // 2
                    core = its[:, rim : rim + _SIDE, rim : rim + _SIDE]
                    yield MappedTile(core, row, column, *self._means.add(tile, core), its)
                task.advance(len(some))

    def means(self, patches: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(N, channels): each map's mean over each patch. NaN for a patch that could not be read."""
        return np.where(self._damaged[patches, None], np.float32("nan"), self._means.of(patches))
