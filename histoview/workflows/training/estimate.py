"""How long training will take: the study's patch counts, at the speeds that earlier runs reached on this machine."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from histoview.classifier import recipe as classifier
from histoview.detector import recipe as detector
from histoview.encoders.compute import Compute, may_have_gpu
from histoview.files import fingerprint, user_folder, write_text
from histoview.jobs.progress import Epoch, Progress, Tick
from histoview.study.case import Case
from histoview.study.study import Study
from histoview.workflows.patching.partition import partition_study
from histoview.workflows.patching.patches import patches_of
from histoview.workflows.patching.sample import ENCODER

AnyRecipe = detector.Recipe | classifier.Recipe | classifier.EncoderRecipe

_SLIDES_COUNTED = 24
_PHASES = {"Encoding": "encoding", "Training": "training", "Fine-tuning": "training", "Scoring": "scoring"}


@dataclass(frozen=True)
class Phase:
    """`amount` patches of `weight` each. Speeds are filed under all `keys`, and looked up in their order."""

    amount: float
    weight: float
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Estimate:
    """Training sees `patches`, every epoch counted. A time is None until a run like it has finished here."""

    patches: int
    seconds: float | None
    encoding_seconds: float | None
    """What it takes on top of that, if no slide has been encoded yet."""


def estimate(study: Study, recipe: AnyRecipe, compute: Compute) -> Estimate:
    """It runs no network, but may have to find the tissue of a few dozen slides."""
    phases, speeds = workload(study, recipe, compute), _speeds()
    times = {
        name: next((speeds[key] * phase.amount * phase.weight for key in phase.keys if key in speeds), None)
        for name, phase in phases.items()
    }
    encoding = times.pop("encoding", 0)
    seconds = None if times["training"] is None else sum(each or 0 for each in times.values())
    return Estimate(round(phases["training"].amount), seconds, encoding)


def workload(study: Study, recipe: AnyRecipe, compute: Compute) -> dict[str, Phase]:
    """The work in each phase. A large study's counts are scaled up from some of its slides."""
    settings, place = study.settings, (compute.device if may_have_gpu() else "cpu", compute.scheduler)

    def phase(name: str, amount: float, weight: float, encoder: str | None = recipe.encoder) -> Phase:
        key = fingerprint(name, encoder, place, name == "encoding" or str(type(recipe)))
        return Phase(amount, weight, (fingerprint(key, recipe), key))

    phases = {"rest": phase("rest", 1, 1)}
    if isinstance(recipe, detector.Recipe):
        rule, method = recipe.partition or settings.partition, (recipe.sampling or settings.sampling).method
        train, validation = (_sets(study.trying(partition=rule), split) for split in ("train", "held-out"))
        a = train["A"]
        b, c = (train[name] if method == "all" else min(train[name], a) for name in "BC")
        experts = [a + sum(rest) for rest in ((b,), (c,), (b, c)) if all(rest)]
        experts = [a + max(b, c)] if recipe.dense else experts
        pixels = max(settings.patches.size, recipe.smallest_input) ** 2
        return phases | {
            "encoding": phase("encoding", sum(train.values()), settings.patches.size**2, ENCODER),
            "training": phase("training", sum(experts) * recipe.epochs_for(a), pixels),
            "scoring": phase("scoring", sum(validation.values()) * len(experts) * recipe.views, pixels),
        }

    cases, spec = [c for c in study.cases_in("train", "held-out") if c.record.label], recipe.patches or settings.patches
    if isinstance(recipe, classifier.Recipe) and not recipe.encoder and any(case.record.features for case in cases):
        return phases | {"training": phase("imported", len(cases) * recipe.epochs, 1)}
    some = _some(cases)
    sizes: list[float] = [len(patches_of(case, spec, settings.tissue_sensitivity).cells) for case in some]
    if mosaic := recipe.mosaic:
        sizes = [min(size, max(size * mosaic.share, mosaic.least)) * mosaic.cellularity for size in sizes]
    scale = len(cases) / max(len(some), 1)
    if isinstance(recipe, classifier.EncoderRecipe):
        return phases | {"training": phase("training", sum(sizes) * scale * recipe.schedule.epochs, spec.size**2)}
    return phases | {
        "encoding": phase("encoding", sum(sizes) * scale, spec.size**2, recipe.encoder or classifier.DEFAULT_ENCODER),
        "training": phase("training", sum(min(size, recipe.drawn) for size in sizes) * scale * recipe.epochs, 1),
    }


class Stopwatch:
    """Times the phases of a run that reports to its `progress`, and passes the reports on."""

    def __init__(self, outer: Progress) -> None:
        self.progress = Progress(self._hear, outer.check)  # type: ignore[arg-type]
        self.has_trained = False
        self._outer, self._phase, self._since = outer, "rest", time.monotonic()
        self._seconds: dict[str, float] = defaultdict(float)
        self._encoded, self._resumed = 0.0, False

    def keep(self, phases: dict[str, Phase]) -> None:
        """File the speeds. A run that went on from a checkpoint, or found its model made, tells nothing."""
        if self._resumed or not self.has_trained:
            return
        self._turn_to("rest")
        speeds = _speeds()
        for name, phase in phases.items():
            amount = self._encoded if name == "encoding" else phase.amount
            if amount > phase.amount / 4:  # the time of a few patches is mostly start-up
                speeds |= dict.fromkeys(phase.keys, self._seconds[name] / amount / phase.weight)
        write_text(_speeds_file(), json.dumps(speeds))

    def _hear(self, event: object) -> None:
        if isinstance(event, Epoch):
            self.has_trained, self._resumed = True, self._resumed or self._phase != "training"
        elif isinstance(event, Tick) and event.depth == 0:
            self._turn_to("rest" if event.finished else _PHASES.get(event.title.partition(" ")[0].rstrip(","), "rest"))
        elif isinstance(event, Tick) and event.finished and event.depth == 1 and self._phase == "encoding":
            self._encoded += event.total
        self._outer.publish(event)

    def _turn_to(self, phase: str) -> None:
        now = time.monotonic()
        self._seconds[self._phase] += now - self._since
        self._phase, self._since = phase, now


def _some(cases: list[Case]) -> list[Case]:
    """An even spread over the labels."""
    ordered = sorted((case for case in cases if case.record.path), key=lambda case: case.record.label or "")
    return ordered[:: len(ordered) // _SLIDES_COUNTED + 1]


def _sets(study: Study, split: str) -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float)
    for outlined in (True, False):
        cases = [case for case in study.cases_in(split) if case.has_outlines == outlined]
        some = _some(cases)
        for name, count in partition_study(study, some).counts().items():
            counts[name] += count * len(cases) / max(len(some), 1)
    return counts


def _speeds_file() -> Path:
    return user_folder("cache") / "speeds.json"


def _speeds() -> dict[str, float]:
    try:
        return json.loads(_speeds_file().read_bytes())
    except (OSError, ValueError):
        return {}
