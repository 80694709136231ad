"""A trained classifier, its file, and what it makes of a bag."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histoview.classifier.bags import Features, Projection, some_of
from histoview.classifier.calibration import TemperatureScaling
from histoview.classifier.focatt import FocAtt, Reading
from histoview.classifier.recipe import Recipe
from histoview.encoders.encoder import Encoder, prefixed
from histoview.errors import HistoviewError
from histoview.frozen import Frozen
from histoview.models.feature_source import FeatureSource
from histoview.models.model_file import ModelFile, TrainedCard, write_model
from histoview.models.ood import OodDetector
from histoview.outlines.classes import folded

_PATCHES_FOR_OOD = 200


class OutOfFold(Frozen):
    """How the members did on the training slides that each had left out."""

    slides: int
    accuracy: float
    auc: float | None


class ClassifierCard(TrainedCard):
    slides: tuple[int, ...]
    """How many training slides each class had."""
    groups: dict[str, tuple[str, ...]]
    """The diagnoses in each group, for vertical classification."""
    tissue_sensitivity: float
    recipe: Recipe
    calibration: TemperatureScaling
    out_of_fold: OutOfFold
    imported: FeatureSource | None = None
    """What made the imported features that it learnt from."""

    @property
    def has_encoder(self) -> bool:
        """False if it learnt from imported features, and so can only diagnose such features."""
        return bool(self.encoder.architecture)

    def in_group(self, group: str | None) -> np.ndarray:
        """Which classes a slide of `group` may have."""
        if group is None:
            return np.ones(len(self.classes), bool)
        if its := [name for known, names in self.groups.items() if folded(known) == folded(group) for name in names]:
            return np.isin(self.classes, its)
        known = f"Use {', '.join(self.groups)}." if self.groups else "Its labels table had no `group` or `site`."
        raise HistoviewError(f"The classifier has no group '{group}'. {known}")


@dataclass(frozen=True)
class Diagnosis:
    probabilities: np.ndarray
    reading: Reading
    unfamiliar: bool


@dataclass(frozen=True)
class Classifier:
    card: ClassifierCard
    encoder: Encoder | None
    projection: Projection
    network: FocAtt
    ood: OodDetector

    @classmethod
    def load(cls, file: ModelFile) -> "Classifier":
        card = file.require("classifier").card(ClassifierCard)
        return cls(
            card,
            file.encoder() if card.has_encoder else None,
            Projection(**file.arrays("projection.")),
            FocAtt(card.recipe, file.arrays("network.")),
            OodDetector(**file.arrays("familiarity.")),
        )

    def save(self, path: Path) -> None:
        arrays = prefixed("projection.", self.projection.arrays()) | prefixed("network.", self.network.weights)
        arrays |= prefixed("familiarity.", vars(self.ood))
        write_model(path, self.card, arrays | (self.encoder.arrays() if self.encoder else {}))

    def diagnose(
        self, features: Features, bag: np.ndarray | slice = slice(None), group: str | None = None
    ) -> Diagnosis:
        """The rows `bag`, such as a mosaic, decide. The reading covers every patch."""
        reading = self.network(self.projection.of(features), bag)
        unfamiliar = self.ood.is_unfamiliar(some_of(features, _PATCHES_FOR_OOD))
        return Diagnosis(self.card.calibration(reading.agreed(), self.card.in_group(group)), reading, unfamiliar)
