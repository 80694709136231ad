"""The null model: how often benign tissue gives a peak of some strength, for each square millimetre."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from histoview.frozen import Frozen

_FEWEST_PEAKS = 10
_PRIOR_PEAKS = 2
_PRIOR_EXCESS = 0.25  # of a patch


class BenignPeaks(Frozen):
    """Peaks over a threshold: they arise at a steady rate, and their excess over it is exponential.

    The mean excess is known from `peaks` examples only, which makes the tail heavier (a Lomax distribution).
    """

    threshold_mm2: float = Field(ge=0)
    per_mm2: float = Field(gt=0)
    mean_excess_mm2: float = Field(ge=0)
    peaks: int = Field(gt=0)

    @classmethod
    def fit(cls, evidence_mm2: Sequence[float], area_mm2: float, slides: float, patch_mm2: float) -> "BenignPeaks":
        """From the peaks in `area_mm2` of benign tissue, which is as much as `slides` slides hold.

        About one peak a slide is used. A small prior keeps a little clean tissue from promising too much.
        """
        used = max(_FEWEST_PEAKS, round(slides))
        *strongest, threshold = np.sort(np.r_[evidence_mm2, np.zeros(used + 1)])[::-1][: used + 1]
        excess = np.sum(strongest - threshold) + _PRIOR_PEAKS * _PRIOR_EXCESS * patch_mm2
        peaks = used + _PRIOR_PEAKS
        return cls(threshold_mm2=threshold, per_mm2=used / area_mm2, mean_excess_mm2=excess / peaks, peaks=peaks)

    def level_mm2(self, area_mm2: float, expected: float) -> float:
        """The evidence that so much benign tissue is expected to exceed `expected` times."""
        rarity = self.per_mm2 * area_mm2 / expected
        return self.threshold_mm2 + self.peaks * self.mean_excess_mm2 * (rarity ** (1 / self.peaks) - 1)
