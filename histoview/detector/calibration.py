"""From scores to probabilities."""

import numpy as np
from pydantic import Field

from histoview.frozen import Frozen

_CERTAINTY = 1e-6


def sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def logit(p: np.ndarray) -> np.ndarray:
    bounded = np.clip(np.asarray(p, np.float64), _CERTAINTY, 1 - _CERTAINTY)
    return np.log(bounded / (1 - bounded))


class PlattScaling(Frozen):
    """Platt scaling: a rising logistic curve."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0

    @classmethod
    def fit(cls, x: np.ndarray, truth: np.ndarray) -> "PlattScaling":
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

    def __call__(self, x: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        return sigmoid(self.slope * x + self.intercept).astype(dtype)
