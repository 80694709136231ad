"""Which class each patch is sampled for, and how often it is shown."""

import numpy as np

UNLABELLED = -1


def strata(cover: np.ndarray, least: float) -> np.ndarray:
    """For the shares (patches, classes): the class of whose whole area each patch holds most.

    A rare class so gets the patches that it shares with a common one. A patch that is labelled by less than `least`
    gets none, unless its class comes only in pieces as small as that.
    """
    stratum = (cover / cover.sum(axis=0).clip(1e-12)).argmax(axis=1)
    labelled = cover.sum(axis=1)
    enough = (labelled > 0) & (labelled >= np.minimum(least, cover.max(axis=0) / 2)[stratum])
    stratum[~enough] = UNLABELLED
    for number in np.flatnonzero(cover.any(axis=0)):
        if number not in stratum:
            stratum[cover[:, number].argmax()] = number
    return stratum


def repeated(rows: np.ndarray, patients: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`rows` made up to `count`. Their `patients` share the repeats equally, so one large section is not the class."""
    names, lacking = rng.permutation(np.unique(patients)), max(count - len(rows), 0)
    shares = [len(range(first, lacking, len(names))) for first in range(len(names))]
    repeats = (np.resize(rng.permutation(rows[patients == name]), n) for name, n in zip(names, shares, strict=True))
    return np.concatenate([rows, *repeats])
