"""The commands that learn from slide labels alone."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from histoview.cli import options
from histoview.cli.console import finish, shown_progress, table
from histoview.cli.options import given

if TYPE_CHECKING:
    from histoview.classifier.recipe import Recipe

Encoder = Annotated[str | None, Option(help=options.ENCODERS, callback=options.from_anywhere)]
Mosaic = Annotated[bool | None, Option(help="Bags of a tenth of the tissue, in place of all of it.")]
Pooling = Annotated[Literal["mean", "sum", "max"] | None, Option(help="How the context is pooled.")]
Epochs = Annotated[int | None, Option(help="In place of the recipe's number.")]
Cellularity = Annotated[
    float | None, Option(metavar="SHARE", help="Keep this share of each mosaic, richest in haematoxylin first.")
]


def classifier_recipe(name: str, mosaic: bool | None, cellularity: float | None, **changes: object) -> "Recipe":
    """The named recipe, with the options that were given."""
    from histoview.classifier.recipe import RECIPES, MosaicRule
    from histoview.study.models import recipe_named
    from histoview.study.study import changed

    recipe = changed(recipe_named(name, RECIPES), **given(**changes))
    if mosaic is None and cellularity is None:
        return recipe
    return changed(recipe, mosaic=None if mosaic is False else changed(MosaicRule(), **given(cellularity=cellularity)))


def classifier(
    folder: options.StudyFolder,
    out: options.OutModel,
    recipe: Annotated[
        str, Option(help="default, paper, no-context, no-focal, mean-pooling or max-pooling.")
    ] = "default",
    encoder: Encoder = None,
    mosaic: Mosaic = None,
    cellularity: Cellularity = None,
    pooling: Pooling = None,
    epochs: Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train FocAtt-MIL to diagnose slides. It needs labels, and no outlines."""
    from histoview.classifier.model import ClassifierCard
    from histoview.encoders.compute import Compute
    from histoview.study.study import Study
    from histoview.workflows.training.train_classifier import train_classifier

    chosen = classifier_recipe(recipe, mosaic, cellularity, encoder=encoder, pooling=pooling, epochs=epochs)
    compute = Compute(device, scheduler=scheduler)
    with shown_progress() as progress:
        done = train_classifier(Study.open(folder), out, recipe=chosen, seed=seed, compute=compute, progress=progress)
    card = done.model.card(ClassifierCard)
    score = card.out_of_fold
    lines = [
        *table(("class", "slides"), zip(card.classes, card.slides, strict=True)),
        f"Out of fold, on {score.slides:,} training slides: accuracy {score.accuracy:.3f}, "
        f"AUC {'n/a' if score.auc is None else f'{score.auc:.3f}'}",
        f"Wrote {out}",
    ]
    result = card.model_dump(mode="json", include={"recipe", "seed", "classes", "slides", "groups", "out_of_fold"})
    finish(as_json, {"model": out, **result}, lines, done.problems)


def encoder(
    folder: options.StudyFolder,
    out: options.OutModel,
    recipe: Annotated[str, Option(help="default or paper.")] = "default",
    encoder: Encoder = None,
    cellularity: Cellularity = None,
    epochs: Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Fine-tune an encoder on the slides' sites and diagnoses. An interrupted run goes on where it stopped."""
    from histoview.classifier.recipe import ENCODER_RECIPES
    from histoview.encoders.compute import Compute
    from histoview.study.models import recipe_named
    from histoview.study.study import Study, changed
    from histoview.workflows.training.train_encoder import FineTunedCard, train_encoder

    chosen = recipe_named(recipe, ENCODER_RECIPES)
    mosaic = changed(chosen.mosaic, **given(cellularity=cellularity))
    schedule = changed(chosen.schedule, **given(epochs=epochs))
    chosen = changed(chosen, **given(encoder=encoder, mosaic=mosaic, schedule=schedule))
    with shown_progress() as progress:
        study, compute = Study.open(folder), Compute(device)
        done = train_encoder(study, out, recipe=chosen, seed=seed, compute=compute, progress=progress)
    card = done.model.card(FineTunedCard)
    lines = [
        *table(("epoch", "loss", "validation patch accuracy"), [(e.number, e.loss, e.score) for e in card.curves]),
        f"Wrote {out}. Give it to `train classifier` or `embed` as --encoder.",
    ]
    result = card.model_dump(mode="json", include={"recipe", "seed", "sites", "classes", "curves"})
    finish(as_json, {"model": out, **result}, lines, done.problems)
