"""FocAtt-MIL (Kalra et al., arXiv 2106.06623): its equations, and running them on a bag without torch.

    p_i = softmax(MLP(x_i))    g = pool(theta(x_i))    a_i = sigmoid(Attention(T(x_i), g))
    gamma = softplus(Focal(g))    y_j = sum_i p_ij ** gamma_j * a_i, divided by its sum over j

The networks of an ensemble, its *members*, run side by side: M below. `network.py` trains them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from histoview.classifier.recipe import Recipe

_BLOCK = 512  # patches whose activations fit a core's cache
_REDUCE = {"mean": np.add, "sum": np.add, "max": np.maximum}
_NUMPY = SimpleNamespace(
    relu=lambda x: x.clip(0),
    tanh=np.tanh,
    softplus=lambda x: np.logaddexp(0, x),
    logsigmoid=lambda x: -np.logaddexp(0, -x),
    log_softmax=lambda x, _: normalised(x),
)


def patch_terms(
    recipe: Recipe, f: Any, layer: Callable, x: Any, context: Any, to_patches: Callable = lambda same: same
) -> tuple[Any, Any, Any]:
    """The log of each patch's term in y, the log of its attention, and gamma; of arrays or of tensors.

    `f` is `torch.nn.functional` or its like, and `layer(name, x)` applies a linear layer. `to_patches` gives each
    patch the values of its own bag, where `context` is that of several.
    """
    log_p, focal = f.log_softmax(layer("predict", f.relu(layer("hidden", x))), -1), 1
    if recipe.variant.endswith("pooling"):
        return log_p, 0, focal
    transformed = layer("transform", x)
    if recipe.has_context:
        focal = f.softplus(layer("focal", f.tanh(layer("focal_hidden", context))))
        log_p = to_patches(focal) * log_p
    if recipe.variant == "focatt":
        transformed = transformed + to_patches(layer("context", context))
    log_a = f.logsigmoid(layer("attend", f.tanh(transformed)))
    return log_p + log_a, log_a, focal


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
        recipe, (members, _, classes) = self.recipe, self.weights["predict.weight"].shape
        context = self._context(x[bag]) if recipe.has_context else None
        log_terms = np.empty((members, len(x), classes), np.float32)
        log_a, focal = np.empty((members, len(x), 1), np.float32), np.empty((members, 1, classes), np.float32)
        for some in _blocks(len(x)):
            log_terms[:, some], log_a[:, some], focal[:] = patch_terms(recipe, _NUMPY, self._layer, x[some], context)
        y = log_terms[:, bag].max(axis=1) if recipe.variant == "max-pooling" else log_sum(log_terms[:, bag], 1)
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
