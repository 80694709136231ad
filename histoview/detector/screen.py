"""The screen: one expert in int8, with a head taught to mimic the ensemble, that clears plainly benign patches."""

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
    """Patches that the screen scores under this skip the ensemble. None: the screen clears nothing."""
    rescored: float = 1.0
    agreement: float = 1.0
    auc_loss: float = 0.0
    sensitivity_loss: float = 0.0
    """The fall in the share of tumour patches that are part of a finding."""


@dataclass(frozen=True)
class Screen:
    graph: Mapping[str, np.ndarray]
    head: np.ndarray
    """The weights of a line from its features to the ensemble's calibrated log-odds, then the intercept."""

    def probability(self, features: np.ndarray) -> np.ndarray:
        return sigmoid(np.einsum("nd,d->n", features, self.head[:-1]) + self.head[-1])
