"""Joining the experts' opinions into one score. To add a fusion, add a line to `METHODS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from histoview.detector import forest
from histoview.detector.experts import EnsembleOutput
from histoview.errors import HistoviewError

_COMPONENTS = 48
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Learner:
    """What it learns is plain arrays, which the model's file holds."""

    fit: Callable[[np.ndarray, np.ndarray, int], dict[str, np.ndarray]]
    """Takes the inputs (N, F), the truth (N,) and a seed."""
    score: Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray]
    """Takes those arrays and inputs, and gives scores (N,) from 0 to 1."""


FOREST = Learner(forest.grow, forest.vote)


@dataclass(frozen=True)
class Method:
    description: str
    inputs: Callable[[EnsembleOutput], np.ndarray]
    """The score itself, (N,). For a `learner`: (N, F), or (N, G, F) to reduce each of G groups by PCA first."""
    learner: Learner | None = None


def _gelu(x: np.ndarray) -> np.ndarray:
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


METHODS = {
    "mean": Method("Mean of the probabilities", lambda o: o.probabilities.mean(axis=1)),
    "M0": Method("Majority vote", lambda o: (o.probabilities >= 0.5).mean(axis=1)),
    "M1": Method("Forest on the softmax outputs", lambda o: np.hstack([1 - o.probabilities, o.probabilities]), FOREST),
    "M2": Method("Forest on PCA of all features", lambda o: o.features.reshape(len(o.features), 1, -1), FOREST),
    "M3": Method("Forest on PCA of each expert's features", lambda o: o.features, FOREST),
    "M4": Method("Forest on GELU of the mean features", lambda o: _gelu(o.features.mean(axis=1)), FOREST),
}


def require_fusion(name: str) -> None:
    if name not in METHODS:
        raise HistoviewError(f"This histoview has no fusion '{name}'. It has {', '.join(METHODS)}.")


@dataclass(frozen=True)
class Fusion:
    """A method, and what it has learnt: its learner's arrays and, with PCA, `centre` and `axes`."""

    name: str
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_fusion(self.name)

    @classmethod
    def fit(cls, name: str, outputs: EnsembleOutput, truth: np.ndarray, seed: int) -> "Fusion":
        method = METHODS[name]
        if not method.learner:
            return cls(name)
        inputs = method.inputs(outputs)
        reduction = _principal_axes(inputs, seed) if inputs.ndim == 3 else {}
        return cls(name, reduction | method.learner.fit(_reduced(inputs, reduction), truth, seed))

    def __call__(self, outputs: EnsembleOutput) -> np.ndarray:
        """An uncalibrated score from 0 to 1 for each patch."""
        method, scores = METHODS[self.name], np.empty(len(outputs.probabilities), np.float32)
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            inputs = method.inputs(outputs[rows])
            scores[rows] = (
                method.learner.score(self.arrays, _reduced(inputs, self.arrays)) if method.learner else inputs
            )
        return scores


def _principal_axes(inputs: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    from sklearn.decomposition import PCA

    count = min(_COMPONENTS // inputs.shape[1], len(inputs), inputs.shape[2])
    fitted = [PCA(count, svd_solver="randomized", random_state=seed).fit(group) for group in inputs.swapaxes(0, 1)]
    return {
        "centre": np.stack([p.mean_ for p in fitted]),
        "axes": np.stack([p.components_.T for p in fitted]),
    }


def _reduced(inputs: np.ndarray, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    if inputs.ndim == 3:
        inputs = np.hstack(list((inputs - arrays["centre"]).swapaxes(0, 1) @ arrays["axes"]))
    return inputs.astype(np.float32)
