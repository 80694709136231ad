"""From y, which was trained with balanced classes, to probabilities at the cohort's own prevalence."""

import numpy as np

from histoview.classifier.focatt import normalised
from histoview.encoders.model_file import Frozen

_SHARPNESSES = np.geomspace(0.05, 8, 200)


class Calibration(Frozen):
    """P(j) is proportional to y_j ** `sharpness` * `prevalence`[j]."""

    sharpness: float
    prevalence: tuple[float, ...]

    @classmethod
    def fit(cls, log_y: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> "Calibration":
        """On out-of-fold `log_y`. Targets are softened as Platt's are: a few right answers do not prove certainty."""
        doubt = 1 / (len(targets) + 2)
        softened = np.full(log_y.shape, doubt / (len(counts) - 1))
        softened[np.arange(len(targets)), targets] = 1 - doubt
        candidates = [cls(sharpness=each, prevalence=counts / counts.sum()) for each in _SHARPNESSES]
        return max(candidates, key=lambda each: float(np.sum(softened * each._logs(log_y))))

    def __call__(self, log_y: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
        """Probabilities, renormalised over the `allowed` classes."""
        return np.exp(normalised(np.where(allowed, self._logs(log_y), -np.inf)))

    def _logs(self, log_y: np.ndarray) -> np.ndarray:
        return normalised(self.sharpness * log_y.astype(float) + np.log(self.prevalence))
