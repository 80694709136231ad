"""From y, which was trained with balanced classes, to probabilities at the cohort's own prevalence."""

import numpy as np

from histoview.classifier.focatt import normalised
from histoview.frozen import Frozen

_SHARPNESS_BOUNDS = (0.02, 8)
_OFFSET_SPREAD = 2  # how far from the log of a class's prevalence its offset is expected to lie


class TemperatureScaling(Frozen):
    """log P(j) = `sharpness` * log y_j + `offsets`[j], normalised."""

    sharpness: float
    offsets: tuple[float, ...]

    @classmethod
    def fit(cls, log_y: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> "TemperatureScaling":
        """On out-of-fold `log_y`. Targets are softened as Platt's are: a few right answers do not prove certainty."""
        from scipy.optimize import minimize

        doubt = 1 / (np.bincount(targets)[targets, None] + 2)
        softened = np.where(np.eye(len(counts), dtype=bool)[targets], 1 - doubt, doubt / (len(counts) - 1))
        prevalence = np.log(counts / counts.sum())

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            logs, drift = normalised(line[0] * log_y.astype(float) + line[1:]), (line[1:] - prevalence) / _OFFSET_SPREAD
            errors = np.exp(logs) - softened
            slope = np.r_[np.sum(errors * log_y), errors.sum(axis=0) + drift / _OFFSET_SPREAD]
            return drift @ drift / 2 - np.sum(softened * logs), slope

        bounds = [_SHARPNESS_BOUNDS, *[(None, None)] * len(counts)]
        sharpness, *offsets = minimize(loss, np.r_[0.5, prevalence], jac=True, bounds=bounds).x.tolist()
        return cls(sharpness=sharpness, offsets=tuple(offsets))

    def __call__(self, log_y: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
        """Probabilities, renormalised over the `allowed` classes."""
        return np.exp(normalised(np.where(allowed, self.sharpness * log_y.astype(float) + self.offsets, -np.inf)))
