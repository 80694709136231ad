"""Fitting the slide rule to the maps of validation patients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from histoview.detector.benign_peaks import BenignPeaks
from histoview.detector.calibration import PlattScaling
from histoview.detector.slide_rule import SlideRule, TumorMap
from histoview.errors import HistoviewError
from histoview.frozen import Frozen
from histoview.metrics.operating_point import OperatingPoint

_FALSE_FLAGS = (0.1, 0.2)
_MISSED = 0.1
_MOST_HEADROOM = 1.5
_JUST_ABOVE = 0.01


@dataclass(frozen=True)
class LabelledMap:
    found: TumorMap
    tumor: bool
    benign: np.ndarray
    """A mask of the cells that are known to hold no tumour."""


class Strengths(Frozen):
    """Of the validation slides, in rising order: enough to set another threshold without them."""

    tumor: tuple[float, ...] = ()
    benign: tuple[float, ...] = ()

    @classmethod
    def of(cls, rule: SlideRule, slides: Sequence[LabelledMap]) -> "Strengths":
        tumor, benign = (sorted(rule.strength(s.found) for s in slides if s.tumor == side) for side in (True, False))
        return cls(tumor=tuple(tumor), benign=tuple(benign))

    def reaching(self, sensitivity: float) -> float:
        """The strength of the last tumour slide that must be flagged for this sensitivity."""
        return self.tumor[-math.ceil(sensitivity * len(self.tumor) - 1e-9)]

    def cutoff_for(self, sensitivity: float) -> float:
        """Halfway from that slide to the next one below."""
        needed = self.reaching(sensitivity)
        return (needed + max((each for each in (*self.tumor, *self.benign) if each < needed), default=needed - 1)) / 2

    def spared(self, false_flags: float) -> float | None:
        """The benign strength that this share of new slides is expected to exceed, at most (a conformal quantile).

        None if there are too few slides to tell.
        """
        rank = int(false_flags * (len(self.benign) + 1))
        return self.benign[-rank] if rank else None

    def share_cutoff(self, false_flags: float) -> float:
        """Halfway from that slide, or from the highest benign one, to the next above."""
        if not self.benign:
            return self.cutoff_for(1 - _MISSED)
        spared = self.spared(false_flags) or self.benign[-1]
        return (spared + min((each for each in (*self.tumor, *self.benign) if each > spared), default=spared + 1)) / 2

    @property
    def truth(self) -> np.ndarray:
        return np.repeat([True, False], [len(self.tumor), len(self.benign)])

    def at(self, cutoff: float) -> OperatingPoint:
        return OperatingPoint.of(np.r_[self.tumor, self.benign] >= cutoff, self.truth)


def fit_rule(slides: Sequence[LabelledMap], statistic: Literal["lesion", "share"]) -> tuple[SlideRule, Strengths]:
    """A tenth of benign slides may be flagged, or a fifth where a tenth would miss over one tumour slide in ten."""
    benign = _benign_peaks(slides)
    for false_flags in _FALSE_FLAGS:
        rule = SlideRule(patch_um=slides[0].found.patch_um, benign=benign, false_flags=false_flags)
        rule = rule.model_copy(update={"headroom": _headroom(Strengths.of(rule, slides), false_flags)})
        rule = rule.model_copy(update={"statistic": statistic})
        strengths = Strengths.of(rule, slides)
        cutoff = strengths.share_cutoff(false_flags) if statistic == "share" else 0.0
        if strengths.reaching(1 - _MISSED) >= cutoff:
            break
    calibration = PlattScaling.fit(np.r_[strengths.tumor, strengths.benign], strengths.truth)
    fitted = {"calibration": calibration, "cutoff": cutoff, "validation": strengths.at(cutoff)}
    return rule.model_copy(update=fitted), strengths


def at_sensitivity(rule: SlideRule, strengths: Strengths, sensitivity: float | None) -> SlideRule:
    """The rule with the threshold that flags this share of the validation slides with tumour."""
    if sensitivity is None:
        return rule
    if not 0 < sensitivity <= 1:
        raise HistoviewError(f"A sensitivity is a share above 0 and up to 1, such as 0.95, not {sensitivity:g}.")
    if not strengths.tumor:
        raise HistoviewError("This model keeps no validation scores to choose a sensitivity by. Train it again.")
    cutoff = strengths.cutoff_for(sensitivity)
    return rule.model_copy(update={"cutoff": cutoff, "sensitivity": sensitivity, "validation": strengths.at(cutoff)})


def _benign_peaks(slides: Sequence[LabelledMap]) -> BenignPeaks:
    maps = [replace(s.found, probability=np.where(s.benign, s.found.probability, np.nan)) for s in slides]
    area, usual = sum(each.area_mm2 for each in maps), float(np.median([s.found.area_mm2 for s in slides]))
    evidence = [peak.evidence_mm2 for each in maps for peak in each.peaks]
    return BenignPeaks.fit(evidence, area, area / usual, (maps[0].patch_um / 1000) ** 2)


def _headroom(strengths: Strengths, false_flags: float) -> float:
    """Enough to keep to `false_flags` on the validation slides; and halfway to tumour slides that lie well clear."""
    halfway = min(strengths.reaching(1 - _MISSED) / 2, math.log(_MOST_HEADROOM))
    spared = strengths.spared(false_flags)
    return math.exp(max(0, halfway, 0 if spared is None else spared + _JUST_ABOVE))
