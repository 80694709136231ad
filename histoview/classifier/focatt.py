"""FocAtt-MIL (Kalra et al., arXiv 2106.06623) on one bag, in NumPy: a diagnosis needs no torch.

    p_i = softmax(MLP(x_i))    g = pool(theta(x_i))    a_i = sigmoid(Attention(T(x_i), g))
    gamma = softplus(Focal(g))    y_j = sum_i p_ij ** gamma_j * a_i, divided by its sum over j

The networks of an ensemble, its *members*, run side by side: M below. `network.py` is the same model for training.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from histoview.classifier.recipe import Recipe

_BLOCK = 512  # patches whose activations fit a core's cache
_REDUCE = {"mean": np.add, "sum": np.add, "max": np.maximum}


@dataclass(frozen=True)
class Reading:
    """What each member made of a bag of N patches and C classes."""

    log_terms: np.ndarray
    """(M, N, C): each patch's term in y."""
    attention: np.ndarray
    """(M, N)"""
    focal: np.ndarray
    """(M, C)"""
    log_y: np.ndarray
    """(M, C), normalised."""

    def evidence(self, number: int) -> np.ndarray:
        return np.exp(self.log_terms[..., number]).mean(axis=0)

    def agreed(self) -> np.ndarray:
        """The log of the members' mean y."""
        return log_sum(self.log_y, 0) - np.log(len(self.log_y))


@dataclass(frozen=True)
class FocAtt:
    recipe: Recipe
    weights: Mapping[str, np.ndarray]

    def __call__(self, x: np.ndarray, bag: np.ndarray | slice = slice(None)) -> Reading:
        """The rows `bag` of the projected features `x` give the context and y. Every row gets its terms."""
        variant = self.recipe.variant
        members, _, classes = self.weights["predict.weight"].shape
        focal, shift = np.ones((members, 1, classes), np.float32), np.zeros(1, np.float32)
        if variant in ("focatt", "no-context"):
            context = self._context(x[bag])
            focal = np.logaddexp(0, self._layer("focal", np.tanh(self._layer("focal_hidden", context))))
            shift = self._layer("context", context) if variant == "focatt" else shift
        log_terms = np.empty((members, len(x), classes), np.float32)
        log_a = np.zeros((members, len(x), 1), np.float32)
        for some in _blocks(len(x)):
            logits = self._layer("predict", self._layer("hidden", x[some]).clip(0))
            if not variant.endswith("pooling"):
                scores = self._layer("attend", np.tanh(self._layer("transform", x[some]) + shift))
                log_a[:, some] = -np.logaddexp(0, -scores)
            log_terms[:, some] = focal * normalised(logits) + log_a[:, some]
        y = log_terms[:, bag].max(axis=1) if variant == "max-pooling" else log_sum(log_terms[:, bag], 1)
        return Reading(log_terms, np.exp(log_a[..., 0]), focal[:, 0], normalised(y))

    def _context(self, x: np.ndarray) -> np.ndarray:
        pooling = self.recipe.pooling
        reduce = _REDUCE[pooling].reduce
        parts = [reduce(self._layer("theta", x[some]).clip(0), 1, keepdims=True) for some in _blocks(len(x))]
        divisor = {"mean": len(x), "sum": self.weights["usual_size"], "max": 1}[pooling]
        return reduce(parts) / divisor

    def _layer(self, name: str, x: np.ndarray) -> np.ndarray:
        result = x @ self.weights[f"{name}.weight"]
        result += self.weights[f"{name}.bias"]
        return result


def log_sum(logs: np.ndarray, axis: int) -> np.ndarray:
    top = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(logs - top).sum(axis=axis, dtype=np.float64)).astype(logs.dtype) + top.squeeze(axis)


def normalised(logs: np.ndarray) -> np.ndarray:
    """Log-probabilities along the last axis."""
    shifted = logs - logs.max(axis=-1, keepdims=True)
    return shifted - log_sum(shifted, -1)[..., None]


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]
