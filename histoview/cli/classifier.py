"""The commands that learn from slide labels alone."""

from typing import Annotated, Literal

from typer import Option

from histoview.cli import options
from histoview.cli.console import finish, shown_progress, table
from histoview.cli.options import given

_ENCODERS = "densenet121, resnet18, a timm or hf-hub: name, a model file, or KimiaNet's .pth file."
Epochs = Annotated[int | None, Option(help="In place of the recipe's number.")]
Cellularity = Annotated[
    float | None, Option(metavar="SHARE", help="Keep this share of each mosaic, richest in haematoxylin first.")
]


def classifier(
    folder: options.StudyFolder,
    out: options.OutModel,
    recipe: Annotated[
        str, Option(help="default, paper, no-context, no-focal, mean-pooling or max-pooling.")
    ] = "default",
    encoder: Annotated[str | None, Option(help=f"{_ENCODERS} Imported features need none.")] = None,
    mosaic: Annotated[bool | None, Option(help="Bags of a tenth of the tissue, in place of all of it.")] = None,
    cellularity: Cellularity = None,
    pooling: Annotated[Literal["mean", "sum", "max"] | None, Option(help="How the context is pooled.")] = None,
    epochs: Epochs = None,
    seed: options.Seed = None,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Train FocAtt-MIL to diagnose slides. It needs labels, and no outlines."""
    from histoview.classifier.model import ClassifierCard
    from histoview.classifier.recipe import RECIPES, MosaicRule
    from histoview.encoders.compute import Compute
    from histoview.study.models import recipe_named
    from histoview.study.study import Study, changed
    from histoview.study.training.train_classifier import train_classifier

    chosen = changed(recipe_named(recipe, RECIPES), **given(encoder=encoder, pooling=pooling, epochs=epochs))
    if mosaic is not None or cellularity is not None:
        rule = changed(MosaicRule(), **given(cellularity=cellularity))
        chosen = changed(chosen, mosaic=None if mosaic is False else rule)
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
    encoder: Annotated[str | None, Option(help=f"What to start from: {_ENCODERS}")] = None,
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
    from histoview.study.training.train_encoder import FineTunedCard, train_encoder

    chosen = recipe_named(recipe, ENCODER_RECIPES)
    mosaic = changed(chosen.mosaic, **given(cellularity=cellularity))
    schedule = changed(chosen.schedule, **given(epochs=epochs))
    chosen = changed(chosen, **given(encoder=encoder, mosaic=mosaic, schedule=schedule))
    with shown_progress() as progress:
        study, compute = Study.open(folder), Compute(device)
        done = train_encoder(study, out, recipe=chosen, seed=seed, compute=compute, progress=progress)
    card = done.model.card(FineTunedCard)
    lines = [
        *table(("epoch", "loss", "held-out patch accuracy"), [(e.number, e.loss, e.score) for e in card.curves]),
        f"Wrote {out}. Give it to `train classifier` or `embed` as --encoder.",
    ]
    result = card.model_dump(mode="json", include={"recipe", "seed", "sites", "classes", "curves"})
    finish(as_json, {"model": out, **result}, lines, done.problems)
