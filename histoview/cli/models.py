"""The commands that train models and use them."""

from typing import TYPE_CHECKING, Annotated

import typer

from histoview.cli import classifier, options
from histoview.cli.console import finish, shown_progress, table

if TYPE_CHECKING:
    from histoview.detector.recipe import Recipe

commands = typer.Typer()
train = typer.Typer(help="Train a model on a study.")
commands.add_typer(train, name="train")


def detector_recipe(name: str, sensitivity: float | None) -> "Recipe":
    from histoview.detector.recipe import RECIPES
    from histoview.study.models import recipe_named
    from histoview.study.study import changed

    return changed(recipe_named(name, RECIPES), sensitivity=sensitivity)


@train.command()
def detector(
    folder: options.StudyFolder,
    out: options.OutModel,
    recipe: Annotated[str, typer.Option(help="default, accurate, quick or paper.")] = "default",
    sensitivity: options.Sensitivity = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train three experts and their fusion on outlined slides. An interrupted run goes on where it stopped."""
    from histoview.detector.model import DetectorCard
    from histoview.encoders.compute import Compute
    from histoview.study.study import Study
    from histoview.workflows.training.train_detector import train_detector

    compute = Compute(device, scheduler=scheduler)
    chosen = detector_recipe(recipe, sensitivity)
    with shown_progress() as progress:
        done = train_detector(Study.open(folder), out, recipe=chosen, seed=seed, compute=compute, progress=progress)
    card = done.model.card(DetectorCard)
    decision = card.decision
    lines = [
        "On validation patients, with both classes weighing the same:",
        *table(
            ("", "AUC", "accuracy", "precision", "recall", "F1"),
            [tuple(score.model_dump().values()) for score in (*decision.experts, *decision.fusions)],
        ),
        f"Fusion: {decision.fusion}",
        f"A slide is flagged from a probability of {decision.rule.threshold:.1%}.",
        f"On validation slides: {decision.rule.validation}.",
        *decision.rule.caveats,
        f"Wrote {out}",
    ]
    result = card.model_dump(mode="json", include={"recipe", "seed", "counts", "decision", "shortcuts"})
    finish(as_json, {"model": out, **result}, lines, done.problems)


train.command()(classifier.classifier)
train.command()(classifier.encoder)


@commands.command()
def predict(
    model: options.ModelPath,
    slides: options.Slides,
    out: options.OutFolder,
    precision: options.Precision = "auto",
    group: Annotated[str | None, typer.Option(help="Classifier: choose among this group's diagnoses.")] = None,
    sensitivity: options.Sensitivity = None,
    each_expert: Annotated[bool, typer.Option("--each-expert", help="Detector: keep each expert's map.")] = False,
    slide_mpp: options.SlideMpp = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Score slides, or for a classifier their feature files. `histoview DIR` then shows the heatmaps."""
    from histoview.encoders.compute import Compute
    from histoview.models.model_file import ModelFile
    from histoview.workflows.prediction.diagnose import inputs_for
    from histoview.workflows.prediction.predict import predict

    cases, paths = options.studies_apart(slides, slide_mpp)
    cases += inputs_for(ModelFile(model), paths, slide_mpp)
    compute = Compute(device, precision, scheduler)
    with shown_progress() as progress:
        done = predict(
            model,
            cases,
            out,
            compute=compute,
            group=group,
            sensitivity=sensitivity,
            each_expert=each_expert,
            progress=progress,
        )
    summaries = done.results.values()
    listing = [
        {"slide": s.name, "status": s.status, "label": s.label, "probability": s.probability, "call": s.call}
        | s.measures
        | {"unscored": s.unscored, "unfamiliar": s.unfamiliar}
        for s in summaries
    ]
    rows = [(s.name, s.call, s.shown_probability, s.causes) for s in summaries]
    caveats = dict.fromkeys(text for s in summaries if s.rule for text in s.rule.caveats)
    lines = [*table(("slide", "call", "probability", ""), rows), *caveats, f"Wrote {out / 'slides.csv'}"]
    finish(as_json, {"out": out, "slides": listing}, lines, done.problems)
