"""The experts: which sets each one tells apart, and what they make of patches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from histoview.detector.calibration import sigmoid
from histoview.detector.partition import B, C
from histoview.encoders.compute import Compute
from histoview.encoders.dense import augmented
from histoview.encoders.encoder import Encoder
from histoview.encoders.runtime import load_runtime
from histoview.jobs.progress import SILENT, Progress

BENIGN_PIXEL, TUMOR_PIXEL = 1, 2
NEGATIVES = {"A v B": (B,), "A v C": (C,), "A v B+C": (B, C)}


def possible_experts(sets: np.ndarray, single: bool) -> list[str]:
    """The experts that patches of these sets can train, the most general last."""
    names = [name for name, needed in NEGATIVES.items() if np.isin(needed, sets).all()]
    return names[-1:] if single else names


@dataclass(frozen=True)
class TrainingPatches:
    """The patches that experts train on, and some validation ones."""

    pixels: np.ndarray
    sets: np.ndarray
    draws: Sequence[np.ndarray]
    """The rows of each draw of the sample. Epochs take them in turn."""
    validation: np.ndarray
    """The rows that the curves are measured on."""
    checked: np.ndarray
    """A larger and fair sample of validation rows, which shows how far other patients' patches lie from these."""
    corrected: np.ndarray
    """A mask of the rows that a pathologist corrected."""


@dataclass(frozen=True)
class Expert:
    name: str
    encoder: Encoder
    head: Mapping[str, np.ndarray]
    """`weight` (2, D) and `bias` (2,): benign, then tumour."""

    def probability(self, features: np.ndarray) -> np.ndarray:
        weight, bias = self.head["weight"], self.head["bias"]
        return sigmoid(np.einsum("nd,d->n", features, weight[1] - weight[0]) + bias[1] - bias[0])


@dataclass(frozen=True)
class EnsembleOutput:
    """What E experts make of N patches."""

    features: np.ndarray
    """(N, E, D)"""
    probabilities: np.ndarray
    """(N, E)"""

    def __getitem__(self, rows: np.ndarray | slice) -> "EnsembleOutput":
        return EnsembleOutput(np.asarray(self.features[rows], np.float32), self.probabilities[rows])

    @classmethod
    def joined(cls, parts: Sequence["EnsembleOutput"]) -> "EnsembleOutput":
        return cls(np.concatenate([p.features for p in parts]), np.concatenate([p.probabilities for p in parts]))


class Ensemble:
    """The experts, ready to look at patches. Each sees its own flips and turns, so that they err less alike."""

    def __init__(
        self, experts: Sequence[Expert], size: int, views: int, compute: Compute, progress: Progress = SILENT
    ) -> None:
        self.experts, self._views = experts, views
        self.runtimes = [load_runtime(expert.encoder, size, compute, progress) for expert in experts]

    def __call__(self, pixels: np.ndarray) -> EnsembleOutput:
        turns = np.arange(len(self.experts) * self._views).reshape(-1, self._views)[::-1]
        features = [
            np.mean([run(augmented(pixels, number)) for number in its], axis=0)
            for run, its in zip(self.runtimes, turns, strict=True)
        ]
        probabilities = [expert.probability(its) for expert, its in zip(self.experts, features, strict=True)]
        return EnsembleOutput(np.stack(features, axis=1), np.stack(probabilities, axis=1))
