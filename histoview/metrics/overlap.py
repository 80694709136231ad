"""Dice and IoU of a class map over labelled pixels, with intervals over patients."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from histoview.metrics.bootstrap import Interval
from histoview.metrics.outcomes import Outcome
from histoview.metrics.scores import BaseScores
from histoview.metrics.table import Cell, cell
from histoview.outlines.tissue_classes import class_key

_MUCH_UNMAPPED = 0.05


def confusion(cover: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Areas as (true, predicted), from each true class's `cover` of the pixels and the class `predicted` for them."""
    return np.array([np.bincount(predicted.ravel(), its.ravel(), classes) for its in cover]).reshape(-1, classes)


def ious(matrix: np.ndarray) -> np.ndarray:
    """Of each class. NaN for one that is nowhere in the truth; what was mistaken for it counts against the others."""
    truth, shared = matrix.sum(axis=1), matrix.diagonal()
    return shared / np.where(truth > 0, truth + matrix.sum(axis=0) - shared, np.nan)


def dices(matrix: np.ndarray) -> np.ndarray:
    iou = ious(matrix)
    return 2 * iou / (1 + iou)


def mean_of(values: np.ndarray) -> float | None:
    """Of those that are defined."""
    return None if np.isnan(values).all() else float(np.nanmean(values))


MEASURES = {"dice": dices, "iou": ious}
TITLES = {"dice": "Dice", "iou": "IoU"}


@dataclass(frozen=True)
class MapOutcome(Outcome):
    areas: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """mm² of mapped tissue, by the `class_key` of its outline and that of its prediction."""
    outlined: Mapping[str, float] = field(default_factory=dict)
    """mm² of each class, mapped or not."""
    unmapped: float = 0
    """mm² that is outlined, but was taken for glass or could not be read."""

    @property
    def is_labelled(self) -> bool:
        return bool(self.outlined)

    @property
    def agreement(self) -> float:
        """The share of its labelled, mapped tissue that got the right class."""
        right = sum(area for (truth, predicted), area in self.areas.items() if truth == predicted)
        return right / (sum(self.areas.values()) or 1)


class OverlapScores(BaseScores):
    """Pixels are pooled over the slides. A class that the model lacks can only be missed."""

    consequences = BaseScores.consequences | {
        "failed": "No result for {}, so the figures leave them out.",
        "unlabelled": "No outlines with a class on {}, so the figures leave them out.",
    }

    def headline(self) -> dict[str, Interval]:
        by_class = {f"{key}_{name}": its[key] for name, its in self.by_class.items() for key in MEASURES}
        return self.means | by_class

    def titles(self) -> dict[str, str]:
        return {f"mean_{key}": f"Mean {title}" for key, title in TITLES.items()}

    def rows(self) -> dict[str, Cell]:
        by_class = {f"{TITLES[key]}, {name}": cell(its[key]) for name, its in self.by_class.items() for key in MEASURES}
        return self.cells() | by_class

    def as_json(self) -> dict[str, Any]:
        def about(name: str, outlined: float) -> dict[str, Any]:
            measured = {key: asdict(its) for key, its in self.by_class[name].items()}
            return measured | {"area_mm2": outlined, "patients": self.patients[name]}

        names, rows = self.names, self.matrix.tolist()
        return super().as_json() | {
            "dice": {name: its["dice"].value for name, its in self.by_class.items()},
            "iou": {name: its["iou"].value for name, its in self.by_class.items()},
            "pixel_level": {key: asdict(its) for key, its in self.means.items()},
            "classes": {name: about(name, sum(row)) for name, row in zip(names, rows, strict=True)},
            "confusion_mm2": {n: dict(zip(names, row, strict=True)) for n, row in zip(names, rows, strict=True)},
            "unmapped_share": self.unmapped_share,
        }

    def cautions(self) -> list[str]:
        learnt, found = set(map(class_key, self.classes)), []
        if unknown := [name for name in self.names if class_key(name) not in learnt]:
            found.append(f"The model never learnt these classes, and can only miss them: {', '.join(unknown)}.")
        if absent := [name for name in self.names if not self.patients[name]]:
            found.append(f"Not outlined on these slides, and so left out of the means: {', '.join(absent)}.")
        if self.unmapped_share >= _MUCH_UNMAPPED:
            found.append(f"{self.unmapped_share:.0%} of the outlined area is off the mapped tissue, and is left out.")
        return found + super().cautions()

    @cached_property
    def slides(self) -> list[MapOutcome]:
        return [each for each in self.judged if isinstance(each, MapOutcome)]

    @cached_property
    def names(self) -> list[str]:
        """The model's classes, then any others that are outlined, each in one spelling."""
        spellings: dict[str, str] = {}
        for name in (*self.classes, *(name for slide in self.slides for name in slide.outlined)):
            spellings.setdefault(class_key(name), name)
        return list(spellings.values())

    @cached_property
    def matrix(self) -> np.ndarray:
        """mm² as (outlined, predicted)."""
        return self._matrices.sum(axis=0)

    @cached_property
    def means(self) -> dict[str, Interval]:
        return {f"mean_{key}": self._measured(measure, slice(None)) for key, measure in MEASURES.items()}

    @cached_property
    def by_class(self) -> dict[str, dict[str, Interval]]:
        """A class that one patient has gets no interval."""

        def of(number: int, name: str) -> dict[str, Interval]:
            found = {key: self._measured(measure, slice(number, number + 1)) for key, measure in MEASURES.items()}
            return found if self.patients[name] > 1 else {key: Interval(its.value) for key, its in found.items()}

        return {name: of(number, name) for number, name in enumerate(self.names)}

    @cached_property
    def patients(self) -> Counter[str]:
        """How many have each class outlined."""
        slides, classes = np.nonzero(self._matrices.sum(axis=2))
        having = {(self.slides[slide].patient, self.names[at]) for slide, at in zip(slides, classes, strict=True)}
        return Counter(name for _, name in having)

    @cached_property
    def unmapped_share(self) -> float:
        unmapped = sum(slide.unmapped for slide in self.slides)
        return unmapped and unmapped / (unmapped + float(self.matrix.sum()))

    @cached_property
    def _matrices(self) -> np.ndarray:
        at = {class_key(name): number for number, name in enumerate(self.names)}
        matrices = np.zeros((len(self.slides), len(at), len(at)))
        for matrix, slide in zip(matrices, self.slides, strict=True):
            for (truth, predicted), area in slide.areas.items():
                matrix[at[truth], at[predicted]] += area
        return matrices

    def _measured(self, measure: Callable[[np.ndarray], np.ndarray], classes: slice) -> Interval:
        return self.interval(self.slides, lambda its: mean_of(measure(np.tensordot(its, self._matrices, 1))[classes]))
