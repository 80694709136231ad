"""What a dense network trains on: each patch with its surroundings, and a class for every pixel as a fourth channel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely

from histoview.outlines.contours import paint_area
from histoview.slides.patches import PatchReader
from histoview.slides.source import BadTileError
from histoview.study.case import Case

Layers = Sequence[tuple[shapely.Geometry, int]]
"""Areas and their classes, in the order in which they are painted. Class 0 is unlabelled."""


@dataclass(frozen=True)
class Crops:
    """How to read patches of `size`. `layers` gives a slide's labels."""

    size: int
    layers: Callable[[Case, PatchReader], Layers]

    @property
    def crop(self) -> int:
        """The side of what the network is shown."""
        return int(np.clip(round((self.size + 14) / 16) * 16, 64, 256))

    @property
    def side(self) -> int:
        """The side of what is kept, from which crops are taken at random."""
        return max(self.crop + 2 * min(self.size // 4, 24), self.size)

    def reading(self, case: Case, reader: PatchReader) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """As `reader.read`, but it gives (N, side, side, 4)."""
        layers = [(area, label) for area, label in self.layers(case, reader) if not area.is_empty]
        return partial(self._read, reader, layers, shapely.STRtree([area for area, _ in layers]))

    def _read(
        self, reader: PatchReader, layers: Layers, tree: shapely.STRtree, cells: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        crops, ok = np.zeros((len(cells), self.side, self.side, 4), np.uint8), np.ones(len(cells), bool)
        pixels, span = np.empty((self.side, self.side, 3), np.uint8), np.multiply(reader.pixel, self.side)
        for row, corner in enumerate(reader.grid.centres(cells) - span / 2):
            try:
                reader.read_square(corner, pixels)
            except BadTileError:
                ok[row] = False
                continue
            labels = np.zeros((self.side, self.side), np.uint8)
            for number in np.sort(tree.query(shapely.box(*corner, *corner + span))):
                paint_area(labels, *layers[number], tuple(corner), reader.pixel)
            cv2.mixChannels([pixels, labels], [crops[row]], [0, 0, 1, 1, 2, 2, 3, 3])
        return crops, ok


def middles(pixels: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """The middle `size` pixels of some crops, less their labels."""
    start = (pixels.shape[1] - size) // 2
    return np.ascontiguousarray(pixels[rows, start : start + size, start : start + size, :3])
