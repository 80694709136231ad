"""Splitting a slide's patches into A (tumour), B (benign, on a tumour slide) and C (on a benign slide)."""

import numpy as np

NONE, A, B, C = range(4)
SET_NAMES = ("", "A", "B", "C")

_ROUNDING = 1e-9


def partition(cover: np.ndarray, *, tumor: bool | None, exhaustive: bool, overlap: float) -> np.ndarray:
    """The set of each patch, given the share of it that tumour covers. `tumor` is the slide's label.

    What lies outside the outlines is B only if the outlines are `exhaustive`.
    """
    sets = np.full(len(cover), C if tumor is False else NONE, np.uint8)
    touched = cover > 0
    if tumor and touched.any():
        if exhaustive:
            sets[~touched] = B
        sets[touched & (cover >= overlap - _ROUNDING)] = A
        sets[cover.argmax()] = A
    return sets


def count_sets(sets: np.ndarray) -> dict[str, int]:
    counts = np.bincount(sets, minlength=len(SET_NAMES))
    return {name or "none": int(count) for name, count in zip(SET_NAMES, counts, strict=True)}
