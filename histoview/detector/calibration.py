"""From scores to probabilities, and from probabilities to calls."""

import math

import numpy as np
from pydantic import Field

from histoview.encoders.model_file import Frozen

_CERTAINTY = 1e-6


def sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def logit(p: np.ndarray) -> np.ndarray:
    bounded = np.clip(np.asarray(p, np.float64), _CERTAINTY, 1 - _CERTAINTY)
    return np.log(bounded / (1 - bounded))


class Calibration(Frozen):
    """Platt scaling: a rising logistic curve."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0

    @classmethod
    def fit(cls, x: np.ndarray, truth: np.ndarray) -> "Calibration":
        """Fitted to cases at their real prevalence. Platt's soft targets keep a few cases from seeming certain."""
        from scipy.optimize import minimize

        positives, negatives = int(truth.sum()), int((~truth).sum())
        if not positives or not negatives:
            return cls()
        target = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            z = line[0] * x + line[1]
            error = sigmoid(z) - target
            return np.mean(np.logaddexp(0, z) - target * z), np.array([np.mean(error * x), np.mean(error)])

        slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.05, 20), (None, None)]).x
        return cls(slope=slope, intercept=intercept)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * x + self.intercept).astype(np.float32)


class OperatingPoint(Frozen):
    """A threshold, and what it did on the held-out patients."""

    threshold: float
    found: int
    positives: int
    cleared: int
    negatives: int

    @classmethod
    def reached(cls, threshold: float, called: np.ndarray, truth: np.ndarray) -> "OperatingPoint":
        return cls(
            threshold=threshold,
            found=int(np.sum(called & truth)),
            positives=int(truth.sum()),
            cleared=int(np.sum(~called & ~truth)),
            negatives=int(np.sum(~truth)),
        )

    def __str__(self) -> str:
        return f"sensitivity {_share(self.found, self.positives)}, specificity {_share(self.cleared, self.negatives)}"


def threshold_for(probability: np.ndarray, truth: np.ndarray, sensitivity: float) -> float:
    """A threshold that reaches `sensitivity`, halfway in log-odds from the last case needed to the next below."""
    positives = np.sort(probability[truth])[::-1]
    needed = positives[math.ceil(sensitivity * len(positives) - 1e-9) - 1]
    lower = probability[probability < needed]
    below = logit(lower.max()) if len(lower) else logit(needed) - 2
    return float(min(needed, sigmoid((logit(needed) + below) / 2)))


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part:,} of {whole:,})" if whole else "n/a"
