"""The shortcuts that a detector may take; and the screen, which is the prefilter of a model of format 1."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from histoview.detector.calibration import sigmoid
from histoview.encoders.model_file import Frozen


class Shortcuts(Frozen):
    """What `auto` precision may do, and how that compared with the float32 ensemble on held-out patches."""

    half: bool = True
    """Whether the ensemble may run in 16 bits."""
    floor: float | None = None
    """What the prefilter doubts less than this skips the experts. None: nothing does."""
    rescored: float = 1.0
    agreement: float = 1.0
    auc_loss: float = 0.0
    sensitivity_loss: float = 0.0
    """The fall in the share of tumour patches that are part of a finding."""


@dataclass(frozen=True)
class Screen:
    """One expert in int8, with a head taught to mimic the ensemble. Its doubt is its probability."""

    graph: Mapping[str, np.ndarray]
    head: np.ndarray
    """The weights of a line from its features to the ensemble's calibrated log-odds, then the intercept."""

    def probability(self, features: np.ndarray) -> np.ndarray:
        return sigmoid(np.einsum("nd,d->n", features, self.head[:-1]) + self.head[-1])
