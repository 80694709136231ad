"""Patches to probabilities, for a detector whose experts are separate networks."""

from dataclasses import replace

import numpy as np

from histoview.detector.experts import Ensemble
from histoview.detector.model import Detector
from histoview.encoders.compute import Compute
from histoview.jobs.progress import SILENT, Progress

_CHUNKS_AT_ONCE = 3  # so that the patches which the screen passes on still fill whole batches


class Scorer:
    """Gives the map `probability` and, where no screen stands in the way or `each_expert` asks, one per expert.

    With `int8` precision on a CPU the screen's word is final.
    """

    def __init__(
        self, detector: Detector, compute: Compute, each_expert: bool = False, progress: Progress = SILENT
    ) -> None:
        card, self._detector = detector.card, detector
        self._screen, self._floor = None, 0.0
        if detector.screen and compute.resolved_device() == "cpu" and compute.precision != "float32":
            self._floor = np.inf if compute.precision == "int8" else card.shortcuts.floor or 0.0
        if detector.screen and self._floor:
            from histoview.encoders.cpu import CpuRuntime

            self._screen = CpuRuntime(detector.screen.graph, "int8")
        exact = compute.precision == "float32" or not card.shortcuts.half
        compute = replace(compute, precision="float32" if exact else "auto")
        self._ensemble = Ensemble(detector.experts, card.patches.size, card.recipe.views, compute, progress)
        self._each_expert = each_expert or not self._screen
        runtime = self._ensemble.runtimes[-1]
        self.threads, self.chunk = runtime.threads, runtime.chunk * (_CHUNKS_AT_ONCE if self._screen else 1)

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        probability, doubtful = np.empty(len(pixels), np.float32), np.ones(len(pixels), bool)
        if self._screen and self._detector.screen:
            probability[:] = self._detector.screen.probability(self._screen(pixels))
            doubtful = probability >= self._floor
        if not self._each_expert:
            probability[doubtful] = self._detector.probability(self._ensemble(pixels[doubtful]))
            return {"probability": probability}
        outputs = self._ensemble(pixels)
        probability[doubtful] = self._detector.probability(outputs[doubtful])
        experts = zip(self._detector.card.experts, outputs.probabilities.T, strict=True)
        return {"probability": probability, **dict(experts)}
