"""The experts as heads on one dense network, and the prefilter that spares them the tiles which are plain."""

from dataclasses import dataclass

import numpy as np

from histoview.detector.calibration import sigmoid
from histoview.detector.experts import EnsembleOutput
from histoview.encoders.dense import HIDDEN, STRIDE, dense_maps
from histoview.encoders.runtime import Runtime
from histoview.slides.overview import resize
from histoview.slides.tiling import MARGIN, SIDE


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
    """The experts' student, in int8 and at half the resolution: about a seventh of their cost."""

    runtime: Runtime
    count: int

    def __call__(self, tiles: np.ndarray) -> np.ndarray:
        """As the experts' probabilities, and of the same shape."""
        rim = MARGIN // STRIDE // 2
        maps = dense_maps(self.runtime, halved(tiles))[:, : self.count, rim:-rim, rim:-rim]
        return sigmoid(maps).repeat(2, axis=2).repeat(2, axis=3)


def halved(tiles: np.ndarray) -> np.ndarray:
    halves = np.empty((len(tiles), SIDE // 2, SIDE // 2, 3), np.uint8)
    for tile, half in zip(tiles, halves, strict=True):
        resize(tile, half)
    return halves


def doubt(probabilities: np.ndarray) -> np.ndarray:
    """For each tile: 0 if it is surely all benign or all tumour, and 0.5 or more if it may hold both."""
    mean = probabilities.mean(axis=1)
    return np.minimum(mean.max(axis=(1, 2)), 1 - mean.min(axis=(1, 2)))
