"""Hard negative mining: later epochs draw partly from the training slides' own false alarms."""

from collections.abc import Callable, Sequence

import numpy as np

from histoview.detector.experts import TrainingPatches
from histoview.detector.partition import A

_HARDEST = 1 / 15
_SCORED = 0.3  # as a share of the patches that all epochs show, which keeps the search to a tenth of the time


def with_hard_negatives(
    epochs: Sequence[np.ndarray],
    first: int,
    training_set: TrainingPatches,
    odds: Callable[[np.ndarray], np.ndarray],
    share: float,
) -> list[np.ndarray]:
    """The epochs from `first` on, with `share` of their negatives given up to those that `odds` now scores highest."""
    rng, shown = np.random.default_rng(first), np.concatenate(epochs)
    negatives = np.unique(shown[training_set.sets[shown] != A])
    pool = np.sort(rng.permutation(negatives)[: max(round(_SCORED * len(shown)), 1)])
    hardest = pool[np.argsort(-odds(pool), kind="stable")[: max(round(_HARDEST * len(pool)), 1)]]
    later = [rows.copy() for rows in epochs[first:]]
    for rows in later:
        giving_way = (training_set.sets[rows] != A) & ~training_set.corrected[rows] & (rng.random(len(rows)) < share)
        rows[giving_way] = rng.choice(hardest, giving_way.sum())
    return later
