"""Measures of a score against the truth. One that is undefined, as with a single class, is None.

`weights` count each item that many times, which is how prevalence is balanced and patients are resampled.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Tally:
    """The weight of positives and of negatives at each distinct score, highest score first."""

    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> "Tally":
        is_positive, values, weight = _checked(truth, score, weights)
        scores, rank = np.unique(-values, return_inverse=True)
        positives, negatives = (np.bincount(rank, weight * side) for side in (is_positive, ~is_positive))
        used = positives + negatives > 0
        return cls(-scores[used], positives[used], negatives[used])

    def auc(self) -> float | None:
        outranking = np.cumsum(self.positives) - self.positives / 2
        return _share((self.negatives * outranking).sum(), self.positives.sum() * self.negatives.sum())

    def average_precision(self) -> float | None:
        return _share((self.positives * self.precisions()).sum(), self.positives.sum())

    def precisions(self) -> np.ndarray:
        found = np.cumsum(self.positives)
        return found / np.maximum(found + np.cumsum(self.negatives), np.finfo(float).tiny)

    def at(self, threshold: float) -> "Confusion":
        """The calls made when a score of `threshold` or more is positive."""
        called = np.count_nonzero(self.scores >= threshold)
        sides = (
            self.positives[:called],
            self.negatives[:called],
            self.positives[called:],
            self.negatives[called:],
        )
        return Confusion(*(float(side.sum()) for side in sides))


@dataclass(frozen=True)
class Confusion:
    """The four outcomes of a yes-or-no call."""

    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float

    @property
    def accuracy(self) -> float | None:
        right = self.true_positives + self.true_negatives
        return _share(right, right + self.false_positives + self.false_negatives)

    @property
    def precision(self) -> float | None:
        return _share(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float | None:
        """Also called sensitivity."""
        return _share(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def specificity(self) -> float | None:
        return _share(self.true_negatives, self.true_negatives + self.false_positives)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.true_positives, 2 * self.true_positives + self.false_positives + self.false_negatives)

    def balanced(self) -> "Confusion":
        """The same calls, were the two classes equally common. With one class, every measure is undefined."""
        if self.recall is None or self.specificity is None:
            return Confusion(0, 0, 0, 0)
        return Confusion(self.recall, 1 - self.specificity, 1 - self.recall, self.specificity)


@dataclass(frozen=True)
class Curve:
    """Points (x, y), each reached by calling scores of its threshold or more positive."""

    x: np.ndarray
    y: np.ndarray
    thresholds: np.ndarray


@dataclass(frozen=True)
class Reliability:
    """For each bin that holds anything: the mean probability, the share that is positive, and the weight."""

    predicted: np.ndarray
    observed: np.ndarray
    weights: np.ndarray


def auc(truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    """The area under the ROC curve. Ties count half."""
    return Tally.of(truth, score, weights).auc()


def average_precision(truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    return Tally.of(truth, score, weights).average_precision()


def confusion(truth: ArrayLike, score: ArrayLike, threshold: float, weights: ArrayLike | None = None) -> Confusion:
    """The outcomes at true prevalence, a score of `threshold` or more being positive."""
    return Tally.of(truth, np.asarray(score) >= threshold, weights).at(1)


def balancing_weights(truth: ArrayLike) -> np.ndarray:
    """Weights under which every class counts the same."""
    _, classes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    return 1 / counts[classes]


def roc_curve(truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> Curve | None:
    """Sensitivity (y) against the false positive rate (x), from (0, 0)."""
    tally = Tally.of(truth, score, weights)
    x, y = (np.cumsum(np.r_[0, side]) for side in (tally.negatives, tally.positives))
    return Curve(x / x[-1], y / y[-1], np.r_[np.inf, tally.scores]) if x[-1] and y[-1] else None


def precision_recall_curve(truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None = None) -> Curve | None:
    """Precision (y) against recall (x), from (0, 1)."""
    tally = Tally.of(truth, score, weights)
    found = np.cumsum(np.r_[0, tally.positives])
    if not found[-1]:
        return None
    return Curve(found / found[-1], np.r_[1, tally.precisions()], np.r_[np.inf, tally.scores])


def calibration_bins(probability: np.ndarray, bins: int = CALIBRATION_BINS) -> np.ndarray:
    """Each probability's bin, of `bins` equally wide ones."""
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], probability)


def reliability_curve(
    truth: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None, bins: int = CALIBRATION_BINS
) -> Reliability:
    is_positive, values, weight = _checked(truth, probability, weights)
    which = calibration_bins(values, bins)
    total, predicted, observed = (np.bincount(which, weight * each) for each in (1, values, is_positive))
    used = total > 0
    return Reliability(predicted[used] / total[used], observed[used] / total[used], total[used])


def expected_calibration_error(
    truth: ArrayLike, probability: ArrayLike, weights: ArrayLike | None = None, bins: int = CALIBRATION_BINS
) -> float | None:
    """The gap between the probability and the share that is positive, averaged over the bins."""
    curve = reliability_curve(truth, probability, weights, bins)
    return _share((curve.weights * np.abs(curve.predicted - curve.observed)).sum(), curve.weights.sum())


def confusion_matrix(truth: ArrayLike, predicted: ArrayLike, classes: int) -> np.ndarray:
    """Counts with the true class down and the predicted one across. Classes are numbered from 0."""
    pairs = np.ravel_multi_index((np.asarray(truth, int), np.asarray(predicted, int)), (classes, classes))
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def macro_auc(truth: ArrayLike, probabilities: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    """The mean AUC of each class present against the rest. `probabilities` is (N, classes)."""
    each = (auc(np.equal(truth, k), column, weights) for k, column in enumerate(np.transpose(probabilities)))
    defined = [value for value in each if value is not None]
    return _share(sum(defined), len(defined))


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _checked(truth: ArrayLike, score: ArrayLike, weights: ArrayLike | None) -> tuple[np.ndarray, ...]:
    is_positive, values = np.asarray(truth, bool), np.asarray(score, float)
    if is_positive.shape != values.shape or values.ndim != 1:
        raise ValueError(f"Truth and scores must be equally long, not {is_positive.shape} and {values.shape}.")
    if np.isnan(values).any():
        raise ValueError("A score is NaN: leave out what was not scored.")
    return is_positive, values, np.ones(len(values)) if weights is None else np.asarray(weights, float)
