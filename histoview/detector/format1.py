"""Reading the slide rules of model format 1, which learnt nothing of benign tissue.

Their slide calibration still says how much evidence makes tumour as likely as not. That becomes the level.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from histoview.detector.benign_peaks import BenignPeaks
from histoview.detector.calibration import PlattScaling
from histoview.detector.slide_rule import SlideRule

_FALSE_FLAGS = 0.1
_LEVELS = (0.75, 6.0)  # in patches
_EXCESS = 0.25  # of the level
_PEAKS = 12
_HEADROOM = 1.5  # where benign slides reached into the tumour ones, even odds flag too many


def is_format1(rule: object) -> bool:
    return isinstance(rule, Mapping) and "patch_threshold" in rule


def upgraded_rule(rule: Mapping[str, Any], patch_um: float, patches_a_slide: float) -> SlideRule:
    fitted, patch_mm2 = PlattScaling(**rule["calibration"]), (patch_um / 1000) ** 2
    even = -fitted.intercept / fitted.slope
    by_share = rule["statistic"] == "share"
    level = patch_mm2 * float(np.exp(np.clip(math.log(2) if by_share else even, *np.log(_LEVELS))))
    rate = -math.log1p(-_FALSE_FLAGS) / (patches_a_slide * patch_mm2)
    return SlideRule(
        patch_um=patch_um,
        benign=BenignPeaks(threshold_mm2=level, per_mm2=rate, mean_excess_mm2=_EXCESS * level, peaks=_PEAKS),
        false_flags=_FALSE_FLAGS,
        statistic=rule["statistic"],
        calibration=fitted if by_share else PlattScaling(slope=fitted.slope),
        cutoff=even if by_share else 0,
    )


def upgraded_card(card: dict[str, Any]) -> dict[str, Any]:
    """A detector's card, as JSON, in the present form."""
    decision = card.get("decision")
    if not (isinstance(decision, Mapping) and is_format1(decision.get("rule"))):
        return card
    slides = decision["slides"]["positives"] + decision["slides"]["negatives"]
    patches_a_slide = sum(card["counts"]["held-out"].values()) / slides
    rule = upgraded_rule(decision["rule"], card["patches"]["size"] * card["patches"]["mpp"], patches_a_slide)
    overlapping = decision["slides"]["cleared"] < (1 - _FALSE_FLAGS) * decision["slides"]["negatives"]
    known = {"tumor_patches": decision["patches"]["positives"], "headroom": _HEADROOM if overlapping else 1}
    rule = rule.model_copy(update=known)
    kept = {key: decision[key] for key in ("fusion", "calibration", "fusions", "experts")}
    return card | {"decision": kept | {"rule": rule.model_dump()}, "recipe": card["recipe"] | {"sensitivity": None}}
