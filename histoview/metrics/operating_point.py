"""Sensitivity and specificity as counts, with their intervals."""

import math

import numpy as np

from histoview.frozen import Frozen

_Z = 1.959964
_FEWEST = 20


class OperatingPoint(Frozen):
    """What a threshold did: it `found` so many of the `positives`, and `cleared` so many of the `negatives`."""

    found: int
    positives: int
    cleared: int
    negatives: int

    @classmethod
    def of(cls, called: np.ndarray, truth: np.ndarray) -> "OperatingPoint":
        return cls(
            found=int(np.sum(called & truth)),
            positives=int(truth.sum()),
            cleared=int(np.sum(~called & ~truth)),
            negatives=int(np.sum(~truth)),
        )

    @property
    def sensitivity(self) -> str:
        return share_text(self.found, self.positives)

    @property
    def specificity(self) -> str:
        return share_text(self.cleared, self.negatives)

    @property
    def caveat(self) -> str:
        """For a point of slides."""
        if min(self.positives, self.negatives) >= _FEWEST:
            return ""
        slides = f"{self.positives} with tumour, {self.negatives} benign"
        return f"Too few validation slides ({slides}) to tell how often this model errs."

    def __str__(self) -> str:
        return f"sensitivity {self.sensitivity}, specificity {self.specificity}"


def wilson_interval(part: float, whole: float) -> tuple[float, float]:
    """The 95% interval of a share. It keeps its width at 0 and 1, where the bootstrap has none."""
    centre, half = part + _Z**2 / 2, _Z * math.sqrt(part * (whole - part) / whole + _Z**2 / 4)
    return max((centre - half) / (whole + _Z**2), 0), 1 if part == whole else (centre + half) / (whole + _Z**2)


def share_text(part: int, whole: int) -> str:
    if not whole:
        return "unknown"
    low, high = wilson_interval(part, whole)
    return f"{part / whole:.0%} ({part:,} of {whole:,}; 95% CI {100 * low:.0f}–{high:.0%})"
