"""Reading a slide's patches at a physical resolution."""

import numpy as np

from histoview.slides.grid import Grid, PatchSpec
from histoview.slides.overview import LEVEL_TOLERANCE, resize
from histoview.slides.slide import Slide
from histoview.slides.source import BadTileError


class PatchReader:
    """The patch grid of a slide, and its pixels. Threads may share one.

    A level within 5% of the wanted resolution is read as it is; otherwise the next finer one is resampled.
    """

    def __init__(self, slide: Slide, spec: PatchSpec) -> None:
        self.slide, self.spec = slide, spec
        wanted = spec.mpp / np.array(slide.require_mpp())  # level-0 pixels to a patch pixel, in x and y
        errors = [np.abs(level.downsample / wanted - 1).max() for level in slide.levels]
        as_it_is = min(errors) <= LEVEL_TOLERANCE - 1
        self.level = int(np.argmin(errors)) if as_it_is else slide.level_for(wanted.min())
        self._downsample = slide.levels[self.level].downsample
        step = np.full(2, spec.size * self._downsample) if as_it_is else spec.size * wanted
        self.grid = Grid.covering(slide.bounds, (float(step[0]), float(step[1])))
        self.pixel = (self.grid.step[0] / spec.size, self.grid.step[1] / spec.size)
        """A patch's pixel, in level-0 pixels."""

    def read(self, cells: np.ndarray, out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Pixels (N, size, size, 3), and whether each patch could be read. Cells in order read fastest.

        A patch on a damaged tile is white and not ok. `out`, if given, is filled and returned.
        """
        size = self.spec.size
        pixels = np.empty((len(cells), size, size, 3), np.uint8) if out is None else out[: len(cells)]
        ok = np.ones(len(cells), bool)
        for index, corner in enumerate(self.grid.corners(np.asarray(cells))):
            try:
                self.read_square(corner, pixels[index])
            except BadTileError:
                pixels[index], ok[index] = 255, False
        return pixels, ok

    def read_square(self, corner: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` at the patches' resolution, from the level-0 `corner` (x, y)."""
        x, y = (round(each / self._downsample) for each in corner.tolist())
        width, height = (max(round(len(out) * side / self._downsample), 1) for side in self.pixel)
        if (width, height) == (len(out), len(out)):
            self.slide.read_into(out, self.level, x, y)
        else:
            resize(self.slide.read(self.level, x, y, width, height), out)
