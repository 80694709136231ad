"""What a model made of a slide."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from histoview.detector.lesions import Lesion, SlideRule
from histoview.encoders.model_file import Frozen
from histoview.slides.grid import Grid
from histoview.study.names import is_tumour_label

PROBABILITY = "prob_"


class Summary(Frozen):
    """A slide's row in `slides.csv`, and what is needed to tell whether it is still current."""

    name: str
    path: Path | None
    status: str
    """ok, incomplete, or why there is no result."""
    model: str = ""
    """The digest of the model's file."""
    key: str = ""
    method: int = 1
    """The version of the method that gave it: see `study.methods`."""
    image: str | None = None
    """The identity of the image that was scored. The first release recorded none."""
    file: str | None = None
    """A digest of the slide's file, which is quicker to compare."""
    label: str | None = None
    """An incomplete slide is never labelled benign."""
    probability: float | None = None
    """Of tumour for a detector; of `label` for a classifier."""
    unscored: float = 0
    unfamiliar: bool = False
    """The slide is unlike the model's training data, so its result is not to be relied on."""
    message: str = ""
    measures: dict[str, float] = {}
    """Further columns: `tumor_share`, `lesions` and `blurred`, or `prob_CLASS`."""
    details: dict[str, float] = {}
    """Figures for the window alone, such as focal factors."""
    mpp: tuple[float, float] | None = None
    rule: SlideRule | None = None

    @property
    def has_result(self) -> bool:
        return self.status in ("ok", "incomplete")

    @property
    def call(self) -> str:
        """The result in a word or two. A detector never says benign: it only fails to flag."""
        if not self.has_result:
            return "No result"
        said = {"tumor": "Suspicious", "normal": "Not flagged"}.get(self.label or "") if self.rule else self.label
        return said or "No call"

    @property
    def urgency(self) -> tuple[bool, bool, float]:
        """Sorts failed, incomplete and unfamiliar slides highest, then flagged ones, then by the chance of disease."""
        benign = [p for key, p in self.measures.items() if is_tumour_label(key.removeprefix(PROBABILITY)) is False]
        flagged = self.rule is not None and self.label == "tumor"
        return self.status != "ok" or self.unfamiliar, flagged, 1 - sum(benign) if benign else self.probability or 0


class SlideResult(Summary, arbitrary_types_allowed=True):
    """A summary with its maps: a value for each of `cells`, NaN where the patch could not be scored."""

    grid: Grid
    cells: np.ndarray
    maps: dict[str, np.ndarray]
    places: np.ndarray | None = None
    """For imported features, which need not lie on the grid: each patch's (x, y, size), NaN where unknown."""

    @property
    def threshold(self) -> float | None:
        return self.rule.patch_threshold if self.rule else None

    @property
    def experts(self) -> list[str]:
        """The names of the experts whose own maps it has."""
        return sorted(name for name in self.maps if name.startswith("A v"))

    @cached_property
    def lesions(self) -> list[Lesion]:
        if not (self.rule and self.mpp):
            return []
        return self.rule.lesions(self.grid, self.mpp, self.cells, self.maps["probability"])

    @property
    def clear_lesions(self) -> list[Lesion]:
        """Those that are not faint, which are the ones to count and to show first."""
        return [lesion for lesion in self.lesions if not lesion.faint]

    def squares(self, rows: np.ndarray | slice) -> np.ndarray:
        """The (x, y, size) of the patches at these positions in `cells`."""
        if self.places is not None:
            return self.places[rows]
        return np.insert(self.grid.corners(self.cells[rows]), 2, self.grid.size, axis=1)

    def weightiest(self, count: int = 20) -> np.ndarray:
        """The positions in `cells` of the patches with most evidence for a classifier's diagnosis, most first."""
        evidence = self.maps.get("evidence", np.empty(0))
        return np.argsort(-evidence, kind="stable")[: min(count, np.isfinite(evidence).sum())]

    def summary(self) -> Summary:
        return Summary(**{name: getattr(self, name) for name in Summary.model_fields})


@dataclass(frozen=True)
class PartialMap:
    """A progress event: more patches of a slide's heatmap."""

    name: str
    grid: Grid
    cells: np.ndarray
    values: np.ndarray = field(repr=False)


def percent(probability: float) -> str:
    """Rounding never turns a probability into a certainty."""
    return "< 0.1%" if probability < 0.001 else "> 99.9%" if probability > 0.999 else f"{probability:.1%}"
