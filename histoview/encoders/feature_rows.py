"""Features that stay on disk until they are wanted, so that a cohort need not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BLOCK = 4096
"""Patches read or computed at once."""


@dataclass(frozen=True)
class FeatureRows:
    """Some `rows` of the (N, D) array in a .npy file."""

    path: Path
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self) -> Iterator[np.ndarray]:
        return (self.where(slice(start, start + BLOCK)).read() for start in range(0, len(self), BLOCK))

    def read(self) -> np.ndarray:
        """A copy. The file is mapped only meanwhile, so its pages do not stay in this process."""
        return np.asarray(np.load(self.path, mmap_mode="r")[self.rows])

    def where(self, chosen: np.ndarray | slice) -> "FeatureRows":
        return FeatureRows(self.path, self.rows[chosen])


def gather(parts: Sequence[FeatureRows], chosen: np.ndarray) -> np.ndarray:
    """The features at the sorted positions `chosen`, counting through `parts` end to end."""
    starts = np.cumsum([0, *map(len, parts)])
    split = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    wanted = zip(parts, split, starts, strict=False)
    return np.concatenate([part.where(some - start).read() for part, some, start in wanted if len(some)])


def at_most(count: int, positions: np.ndarray) -> np.ndarray:
    """A random sample of them, sorted, and the same every time."""
    return np.sort(np.random.default_rng(0).choice(positions, min(count, len(positions)), replace=False))
