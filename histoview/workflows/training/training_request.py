"""Training as the window asks for it: any kind of model from one small order, which is kept until it is done."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from histoview.classifier import recipe as classifier
from histoview.detector import recipe as detector
from histoview.encoders.compute import Compute
from histoview.errors import HistoviewError
from histoview.files import fingerprint, write_text
from histoview.frozen import Frozen
from histoview.jobs.batch import Problem
from histoview.jobs.progress import Progress
from histoview.models.model_file import Kind, ModelFile
from histoview.study.models import Training, recipe_named
from histoview.study.study import Study, changed
from histoview.workflows.training.estimate import Stopwatch, workload

RECIPES: dict[Kind, Mapping[str, Any]] = {
    "detector": detector.RECIPES,
    "classifier": classifier.RECIPES,
    "encoder": classifier.ENCODER_RECIPES,
}


class TrainingRequest(Frozen):
    kind: Kind
    recipe: str = "default"
    encoder: str | None = None
    """None takes the recipe's own."""
    sensitivity: float | None = None

    @property
    def title(self) -> str:
        return f"{self.kind} ({self.recipe})"

    def full_recipe(self) -> Any:
        recipe = recipe_named(self.recipe, RECIPES[self.kind])
        changes = self.model_dump(include={"encoder", "sensitivity"}, exclude_none=True)
        return changed(recipe, **changes) if changes else recipe


@dataclass(frozen=True)
class Report:
    path: Path
    problems: tuple[Problem, ...]


def run_request(folder: Path, request: TrainingRequest, compute: Compute, *, progress: Progress) -> Training:
    """Train on the study as it is when the job starts, and learn how fast this machine is.

    An order that the study cannot meet is dropped, unless an earlier run of it got somewhere.
    """
    study, slip = Study.open(folder), _slip(folder, request)
    is_new = not slip.exists()
    write_text(slip, request.model_dump_json())
    step = resolve_name(f"histoview.workflows.training.train_{request.kind}:train_{request.kind}")
    watch = Stopwatch(progress)
    try:
        done = step(study, recipe=request.full_recipe(), compute=compute, progress=watch.progress)
    except HistoviewError:
        if is_new and not watch.has_trained:
            forget_request(folder, request)
        raise
    forget_request(folder, request)
    with suppress(HistoviewError):
        watch.keep(workload(study, request.full_recipe(), compute))
    return done


def unfinished_requests(folder: Path) -> list[TrainingRequest]:
    """Those that were cancelled or cut short, or are being carried out."""
    requests = []
    for path in sorted((folder / "cache" / "orders").glob("*.json")):
        with suppress(OSError, ValueError):
            requests.append(TrainingRequest.model_validate_json(path.read_bytes()))
    return requests


def forget_request(folder: Path, request: TrainingRequest) -> None:
    _slip(folder, request).unlink(missing_ok=True)


def evaluate_in_study(folder: Path, model: ModelFile, compute: Compute, *, progress: Progress) -> Report:
    """`evaluate`, into the study's folder `reports`, under a name that no other model's report has."""
    from histoview.workflows.evaluation.evaluate import evaluate, evaluation_files, evaluation_provenance

    study = Study.open(folder)
    provenance = evaluation_provenance(model, study)
    places = (folder / "reports" / f"{model.path.stem}{f'-{number}' if number > 1 else ''}" for number in count(1))
    out = next(place for place in places if provenance.allows(*evaluation_files(place)))
    done = evaluate(model, study, out, compute=compute, progress=progress)
    return Report(done.report, done.problems)


def _slip(folder: Path, request: TrainingRequest) -> Path:
    return folder / "cache" / "orders" / f"{fingerprint(request)}.json"
