"""A trained detector, and its file."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import model_validator

from histoview.detector.calibration import logit
from histoview.detector.dense_experts import Prefilter
from histoview.detector.experts import EnsembleOutput, Expert
from histoview.detector.format1 import upgraded_card
from histoview.detector.fusion import Fusion
from histoview.detector.postprocessing import Postprocessing
from histoview.detector.prefilter import LinearPrefilter, Shortcuts
from histoview.detector.recipe import Recipe
from histoview.detector.slide_rule import CLASSES
from histoview.encoders.dense import HEADS, with_heads, without_heads
from histoview.encoders.encoder import Encoder, prefixed
from histoview.encoders.runtime import remembered
from histoview.models.model_file import ModelFile, TrainedCard, write_model
from histoview.models.ood import OodDetector


class DetectorCard(TrainedCard):
    classes: tuple[str, str] = CLASSES
    tissue_sensitivity: float
    recipe: Recipe
    experts: tuple[str, ...]
    counts: dict[str, dict[str, int]]
    """Patches by set, in the rows `train`, `sampled` and `held-out` (validation)."""
    decision: Postprocessing
    shortcuts: Shortcuts = Shortcuts()

    _upgraded = model_validator(mode="before")(upgraded_card)


def weights_prefix(expert: str) -> str:
    return f"{expert}.encoder."


@dataclass(frozen=True)
class Detector:
    card: DetectorCard
    experts: tuple[Expert, ...]
    """Empty if they are the heads of `dense`."""
    fusion: Fusion
    start: Encoder
    """The network that the experts began as. They have learnt to ignore stain and organ, and it has not."""
    ood: OodDetector
    """Judged on the features of `start`."""
    screen: LinearPrefilter | None = None
    dense: Encoder | None = None
    prefilter: Mapping[str, np.ndarray] | None = None
    """Its graph, in int8."""

    @classmethod
    def load(cls, file: ModelFile) -> "Detector":
        card = file.require("detector").card(DetectorCard)
        heads, count = file.arrays(HEADS), len(card.experts)
        separate = () if heads else card.experts
        experts = [Expert(n, file.encoder(weights_prefix(n)), file.arrays(f"{n}.head.")) for n in separate]
        graph = file.arrays("screen.")
        screen = LinearPrefilter(graph, graph.pop("head")) if graph else None
        fusion = Fusion(card.decision.fusion, file.arrays("fusion."))
        return cls(
            card,
            tuple(experts),
            fusion,
            file.encoder("start."),
            OodDetector(**file.arrays("familiarity.")),
            screen,
            with_heads(file.encoder(), count, 1, heads) if heads else None,
            file.arrays("prefilter.") or None,
        )

    def save(self, path: Path) -> None:
        arrays = prefixed("fusion.", self.fusion.arrays) | prefixed("familiarity.", vars(self.ood))
        arrays |= prefixed("start.", self.start.weights)
        for expert in self.experts:
            arrays |= prefixed(weights_prefix(expert.name), expert.encoder.weights)
            arrays |= prefixed(f"{expert.name}.head.", expert.head)
        if self.dense:
            trunk, heads = without_heads(self.dense)
            arrays |= prefixed(self.card.encoder.prefix, trunk.weights) | prefixed(HEADS, heads)
        arrays |= prefixed("prefilter.", self.prefilter or {})
        write_model(path, self.card, arrays)

    def load_prefilter(self) -> Prefilter | None:
        if not (graph := self.prefilter):
            return None
        from histoview.encoders.cpu import CpuRuntime

        runtime = remembered((zlib.crc32(graph["weights"].data), "prefilter"), lambda: CpuRuntime(graph, "int8"))
        card = self.card
        return Prefilter(
            runtime,
            card.shortcuts.student,
            len(card.experts),
            card.recipe.views,
            card.decision.calibration,
            card.patches.size,
        )

    def probability(self, outputs: EnsembleOutput) -> np.ndarray:
        return self.card.decision.calibration(logit(self.fusion(outputs)))
