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


class Order(Frozen):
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


def run_order(folder: Path, order: Order, compute: Compute, *, progress: Progress) -> Training:
    """Train on the study as it is when the job starts, and learn how fast this machine is.

    An order that the study cannot meet is dropped, unless an earlier run of it got somewhere.
    """
    study, slip = Study.open(folder), _slip(folder, order)
    is_new = not slip.exists()
    write_text(slip, order.model_dump_json())
    step = resolve_name(f"histoview.workflows.training.train_{order.kind}:train_{order.kind}")
    watch = Stopwatch(progress)
    try:
        done = step(study, recipe=order.full_recipe(), compute=compute, progress=watch.progress)
    except HistoviewError:
        if is_new and not watch.has_trained:
            forget_order(folder, order)
        raise
    forget_order(folder, order)
    with suppress(HistoviewError):
        watch.keep(workload(study, order.full_recipe(), compute))
    return done


def unfinished_orders(folder: Path) -> list[Order]:
    """Those that were cancelled or cut short, or are being carried out."""
    orders = []
    for path in sorted((folder / "cache" / "orders").glob("*.json")):
        with suppress(OSError, ValueError):
            orders.append(Order.model_validate_json(path.read_bytes()))
    return orders


def forget_order(folder: Path, order: Order) -> None:
    _slip(folder, order).unlink(missing_ok=True)


def evaluate_in_study(folder: Path, model: ModelFile, compute: Compute, *, progress: Progress) -> Report:
    """`evaluate`, into the study's folder `reports`, under a name that no other model's report has."""
    from histoview.workflows.evaluation.evaluate import evaluate, evaluation_files, evaluation_provenance

    study = Study.open(folder)
    provenance = evaluation_provenance(model, study)
    places = (folder / "reports" / f"{model.path.stem}{f'-{number}' if number > 1 else ''}" for number in count(1))
    out = next(place for place in places if provenance.allows(*evaluation_files(place)))
    done = evaluate(model, study, out, compute=compute, progress=progress)
    return Report(done.report, done.problems)


def _slip(folder: Path, order: Order) -> Path:
    return folder / "cache" / "orders" / f"{fingerprint(order)}.json"
