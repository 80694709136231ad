"""The experts as heads on one dense network, and the prefilter that spares them what is plain."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from histoview.detector.calibration import PlattScaling, logit, sigmoid
from histoview.detector.experts import EnsembleOutput
from histoview.encoders.dense import HIDDEN, STRIDE, dense_maps
from histoview.encoders.runtime import Runtime
from histoview.slides.overview import resize
from histoview.slides.tiling import CORE, MARGIN, SIDE

QUARTER = CORE // 2
_STEP = 2 * STRIDE  # of the student's maps
_LARGEST_WINDOW, _AROUND = 96, 16


@dataclass(frozen=True)
class DenseExperts:
    runtime: Runtime
    count: int
    views: int = 1

    def __call__(self, tiles: np.ndarray, *, features: bool = False) -> np.ndarray:
        """Maps of the tiles' cores: each expert's probability and then, if asked for, each expert's features."""
        rim = MARGIN // STRIDE
        maps = dense_maps(self.runtime, tiles, self.views)[:, : None if features else self.count, rim:-rim, rim:-rim]
        return np.concatenate([sigmoid(maps[:, : self.count]), maps[:, self.count :]], axis=1)

    def outputs(self, means: np.ndarray) -> EnsembleOutput:
        """From those maps' means over patches, (N, channels)."""
        features = means[:, self.count : self.count * (1 + HIDDEN)]
        return EnsembleOutput(
            features.reshape(len(means), self.count, features.shape[1] // self.count), means[:, : self.count]
        )


@dataclass(frozen=True)
class Prefilter:
    """The experts' student, in int8 and at half the resolution: a sixth of their cost."""

    runtime: Runtime
    count: int
    calibration: PlattScaling
    """The patches'."""
    patch_size: int

    def __call__(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities in the shape of the experts', and its doubt of each quarter of each core, (N, 2, 2)."""
        maps, rim = sigmoid(dense_maps(self.runtime, halved(tiles))[:, : self.count]), MARGIN // _STEP
        return maps[..., rim:-rim, rim:-rim].repeat(2, axis=2).repeat(2, axis=3), self._doubt(maps.mean(axis=1))

    def _doubt(self, maps: np.ndarray) -> np.ndarray:
        """The chance that a quarter holds tumour, or benign tissue if that is less.

        It is judged in windows of a patch or less, so that a small deposit in a large patch counts; and a little way
        around the quarter too, so that a lesion's edge does.
        """
        window = (min(self.patch_size, _LARGEST_WINDOW) // _STEP,) * 2
        rim, side = (MARGIN - _AROUND) // _STEP, (QUARTER + 2 * _AROUND) // _STEP
        means = np.stack([cv2.blur(each, window) for each in maps])[:, rim:, rim:]
        quarters = sliding_window_view(means, (side, side), axis=(1, 2))[:, :: QUARTER // _STEP, :: QUARTER // _STEP]
        highest, lowest = (self.calibration(logit(each(axis=(3, 4)))) for each in (quarters.max, quarters.min))
        return np.minimum(highest, 1 - lowest)


def halved(tiles: np.ndarray) -> np.ndarray:
    halves = np.empty((len(tiles), SIDE // 2, SIDE // 2, 3), np.uint8)
    for tile, half in zip(tiles, halves, strict=True):
        resize(tile, half)
    return halves


def quarters_of(tiles: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` (N, 2, 2) quarters of the tiles' cores, each with a margin of its own."""
    side = QUARTER + 2 * MARGIN
    views = sliding_window_view(tiles, (side, side), axis=(1, 2))[:, ::QUARTER, ::QUARTER]
    return np.moveaxis(views, 3, -1)[chosen]


def by_quarters(maps: np.ndarray) -> np.ndarray:
    """A view (N, 2, 2, channels, side / 2, side / 2) of maps (N, channels, side, side)."""
    count, channels, side, _ = maps.shape
    return maps.reshape(count, channels, 2, side // 2, 2, side // 2).transpose(0, 2, 4, 1, 3, 5)
