"""How a pathologist's corrections override the partition, and enter every draw of the sample."""

import numpy as np

from histoview.detector.partition import A, B, C

UNSAID, BENIGN, TUMOR = -1, 0, 1
"""What has been said of a patch."""


def corrected_sets(sets: np.ndarray, said: np.ndarray, *, benign_slide: bool) -> np.ndarray:
    corrected = sets.copy()
    corrected[said == TUMOR] = A
    corrected[said == BENIGN] = C if benign_slide else B
    return corrected


def including(drawn: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mask `drawn` with every `wanted` patch in it. Others make room, so it grows only when they run out."""
    mask = drawn | wanted
    if surplus := int(mask.sum() - drawn.sum()):
        mask[rng.permutation(np.flatnonzero(drawn & ~wanted))[:surplus]] = False
    return mask
