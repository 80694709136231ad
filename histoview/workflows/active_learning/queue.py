"""The active learning queue: the patches whose answers are likely to teach most. None is from a test slide."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from histoview.detector.corrections import BENIGN, TUMOR, UNSAID
from histoview.encoders.feature_rows import at_most
from histoview.models.similarity import highest
from histoview.workflows.active_learning.preview import Known, Preview
from histoview.workflows.search.index import Encoded

Reason = Literal["missed", "doubted", "uncertain", "varied"]
"""Looks like tumour but is not outlined; is outlined but looks benign; lies among suspicious patches; is typical."""

_MOST: dict[Reason, float] = {"missed": 0.7, "doubted": 0.1}
_CANDIDATES_A_PLACE = 6
_CANDIDATES_WITH_NO_MAP = 1000
_OWN_WEIGHT = 0.3
_SUSPICIOUS = 0.5
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Place:
    """`row` is the patch's in the index. `probability` is None where there is no map yet."""

    row: int
    reason: Reason
    probability: float | None


def next_places(preview: Preview, count: int = 50) -> list[Place]:
    """Disagreements with the outlines first, then uncertain patches that differ from each other.

    With no map at all, the places are simply varied.
    """
    index, known = preview.index, {name: its for name, its in preview.known.items() if not its.is_test}
    chance, telling = np.full((2, len(index.vectors)), np.nan, np.float32)
    unanswered, unsaid = np.zeros((2, len(chance)), bool)
    for name, its in known.items():
        rows, probability = index.rows(name), preview.probability(name)
        chance[rows] = np.nan if probability is None else probability
        telling[rows] = _telling(index.slide(name), chance[rows])
        unanswered[rows], unsaid[rows] = its.corrected == UNSAID, its.outlined == UNSAID

    reasons = dict(_disagreements(preview, known, chance, count))
    unanswered[list(reasons)] = False
    wanted = count - len(reasons)
    # An answer adds most where outlines and label are silent.
    pool = unanswered & unsaid if np.sum(unanswered & unsaid) >= wanted else unanswered
    mapped = pool & np.isfinite(chance)
    if mapped.any():
        candidates = highest(np.where(mapped, telling, -np.inf), wanted * _CANDIDATES_A_PLACE)
    else:
        candidates = at_most(max(wanted, _CANDIDATES_WITH_NO_MAP), np.flatnonzero(pool))
    for row in candidates[_varied(index.vectors[candidates], wanted)]:
        reasons[int(row)] = "uncertain" if mapped.any() else "varied"
    return [Place(row, why, None if np.isnan(chance[row]) else float(chance[row])) for row, why in reasons.items()]


def _telling(slide: Encoded, chance: np.ndarray) -> np.ndarray:
    """High where the neighbours look like tumour and the patch itself less so.

    Tumour is the rare class, and the tumour that a map underrates teaches it most. A chance near a half does not
    find that: most such patches are benign.
    """
    return (9 * _neighbourhood_mean(slide, chance) - chance) / 8 - _OWN_WEIGHT * chance


def _neighbourhood_mean(slide: Encoded, chance: np.ndarray) -> np.ndarray:
    picture = np.nan_to_num(slide.grid.raster(slide.cells, chance))
    return cv2.blur(picture, (3, 3), borderType=cv2.BORDER_CONSTANT).flat[slide.cells]


def _disagreements(
    preview: Preview, known: Mapping[str, Known], chance: np.ndarray, count: int
) -> Iterator[tuple[int, Reason]]:
    index = preview.index
    for reason, find in zip(_MOST, (_missed, _doubted), strict=True):
        found = [
            (weight, index.rows(name).start + int(position))
            for name, its in known.items()
            for weight, position in find(index.slide(name), its, chance[index.rows(name)])
        ]
        yield from ((row, reason) for _, row in sorted(found, reverse=True)[: int(count * _MOST[reason])])


def _missed(slide: Encoded, known: Known, chance: np.ndarray) -> list[tuple[float, int]]:
    """A slide labelled tumour with none outlined has some for certain, so its likeliest place comes first of all."""
    said = np.where(known.corrected == UNSAID, known.outlined, known.corrected)
    suspect = (said == BENIGN) | ((said == UNSAID) & bool(known.has_tumor))
    places = _peaks(slide, np.where(suspect, chance, np.nan), known.corrected != UNSAID, known.corrected == TUMOR)
    if known.has_tumor and not np.any(said == TUMOR):
        places[:1] = [(weight + 1, position) for weight, position in places[:1]]
    return places


def _doubted(slide: Encoded, known: Known, chance: np.ndarray) -> list[tuple[float, int]]:
    doubt = np.where(known.outlined == TUMOR, 1 - chance, np.nan)
    return _peaks(slide, doubt, known.corrected != UNSAID, known.corrected == BENIGN)


def _peaks(slide: Encoded, chance: np.ndarray, answered: np.ndarray, confirmed: np.ndarray) -> list[tuple[float, int]]:
    """One (weight, position) for each connected stretch of suspicious patches, weightiest first.

    A patch's weight is the mean of its neighbourhood. A stretch that an answer has `confirmed` is not offered again.
    """
    suspicious = chance >= _SUSPICIOUS
    if not suspicious.any():
        return []
    grid, cells = slide.grid, slide.cells
    weight, mask = _neighbourhood_mean(slide, chance), (grid.raster(cells, suspicious) > 0).astype(np.uint8)
    stretch = cv2.connectedComponents(mask, connectivity=8)[1].flat[cells]
    near = cv2.dilate((grid.raster(cells, confirmed) > 0).astype(np.uint8), _NEIGHBOURHOOD).flat[cells] > 0
    offered = np.flatnonzero(suspicious & ~answered & ~np.isin(stretch, stretch[near]))
    offered = offered[np.argsort(-weight[offered], kind="stable")]
    best = offered[np.sort(np.unique(stretch[offered], return_index=True)[1])]
    return list(zip(weight[best].tolist(), best.tolist(), strict=True))


def _varied(vectors: np.ndarray, count: int) -> list[int]:
    """Positions of `count` vectors that between them stand for the rest: each adds most to what is covered."""
    similarity = (vectors @ vectors.T).clip(0)
    covered, chosen = np.zeros(len(vectors), np.float32), list[int]()
    for _ in range(min(count, len(vectors))):
        gains = np.maximum(similarity, covered).sum(axis=1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, similarity[chosen[-1]])
    return chosen
