"""A light head on patches' unit vectors: quick enough to fit again after every correction. All is in log-odds."""

from dataclasses import dataclass

import numpy as np

from histoview.detector.calibration import sigmoid
from histoview.models.similarity import highest

_LINE_PENALTY = 1.0
_BUMP_PENALTY = 0.2
_MOST_BUMPS = 128
_FEWEST_REACHED = 8
_REACH = 0.005
"""A correction falls to a third of its effect beyond this share of all patches, those most like it."""
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class LinearProbe:
    """Logistic regression in which both classes weigh the same: a first map, where no model has made one."""

    slope: np.ndarray
    intercept: float

    @classmethod
    def fit(cls, vectors: np.ndarray, tumor: np.ndarray) -> "LinearProbe":
        weights = np.where(tumor, 0.5 / tumor.mean(), 0.5 / (1 - tumor.mean()))
        terms = np.column_stack([vectors, np.ones(len(vectors))])
        found = _logistic(terms, tumor, weights, np.zeros(len(terms)), _LINE_PENALTY * min(1, len(terms) / 30))
        return cls(found[:-1].astype(np.float32), float(found[-1]))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.slope + np.float32(self.intercept)


@dataclass(frozen=True)
class Bumps:
    """What to add to a detector's map so that it agrees with corrections. Only patches like a corrected one change."""

    centres: np.ndarray
    widths: np.ndarray
    heights: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, tumor: np.ndarray, odds: np.ndarray, others: np.ndarray) -> "Bumps":
        """`odds` is what the map says of the corrected patches. `others`, a fair sample, sets how near is alike."""
        centres = vectors[highest(np.abs(tumor - sigmoid(odds)), _MOST_BUMPS)]
        reach = np.clip(_FEWEST_REACHED / len(others), _REACH, 0.5)
        widths = np.quantile(1 - others @ centres.T, reach, axis=0).clip(1e-3).astype(np.float32)
        heights = _logistic(_shapes(vectors, centres, widths), tumor, np.ones(len(odds)), odds, _BUMP_PENALTY)
        return cls(centres, widths, heights.astype(np.float32))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
        return np.concatenate([_shapes(part, self.centres, self.widths) @ self.heights for part in parts])


def _shapes(vectors: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(np.square((1 - vectors @ centres.T) / widths), 30))


def _logistic(
    terms: np.ndarray, truth: np.ndarray, weights: np.ndarray, start: np.ndarray, penalty: float
) -> np.ndarray:
    """Ridge logistic regression on top of the log-odds `start`, which scikit-learn cannot take, by Newton's method."""
    terms, signs = terms.astype(np.float64), np.where(truth, 1.0, -1.0)

    def loss(at: np.ndarray) -> float:
        return float(weights @ np.logaddexp(0, -signs * (start + terms @ at)) + penalty * at @ at / 2)

    found = np.zeros(terms.shape[1])
    for _ in range(30):
        chance, before = sigmoid(start + terms @ found), loss(found)
        curvature = (terms.T * (weights * chance * (1 - chance))) @ terms + penalty * np.eye(len(found))
        step = np.linalg.solve(curvature, terms.T @ (weights * (chance - truth)) + penalty * found)
        while loss(found - step) > before and np.abs(step).max() > 1e-6:
            step /= 2
        found -= step
        if before - loss(found) < 1e-4 * before:
            break
    return found
