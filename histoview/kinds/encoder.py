"""A fine-tuned encoder as a kind of model. It gives features, and no predictions."""

from typing import Any

from histoview.classifier.recipe import ENCODER_RECIPES, EncoderRecipe
from histoview.errors import HistoviewError
from histoview.metrics.table import Table, cell
from histoview.models.model_file import ModelFile
from histoview.study.study import Study, changed
from histoview.workflows.interface.model_kind import Description, ModelKind, Work
from histoview.workflows.interface.request import Request
from histoview.workflows.training.estimate import bag_sizes
from histoview.workflows.training.train_encoder import FineTunedCard, train_encoder


class EncoderKind(ModelKind):
    train = staticmethod(train_encoder)

    def with_options(self, recipe: EncoderRecipe, **options: Any) -> EncoderRecipe:
        mosaic = changed(recipe.mosaic, cellularity=options.pop("cellularity", recipe.mosaic.cellularity))
        schedule = changed(recipe.schedule, epochs=options.pop("epochs", recipe.schedule.epochs))
        return changed(recipe, mosaic=mosaic, schedule=schedule, **options)

    def workload(self, study: Study, recipe: EncoderRecipe) -> dict[str, Work]:
        spec = recipe.patches or study.settings.patches
        sizes, scale = bag_sizes(study, spec, recipe.mosaic)
        return {"training": Work(sum(sizes) * scale * recipe.schedule.epochs, spec.size**2)}

    def check(self, request: Request) -> None:
        raise HistoviewError(
            f"{request.model.path.name} is an encoder. It gives features (`embed`), not predictions. "
            "Train a classifier on it, and use that."
        )

    def describe(self, model: ModelFile) -> Description:
        card = model.card(FineTunedCard)
        rows = [(epoch.number, epoch.loss, epoch.score) for epoch in card.curves]
        return Description(
            {"Classes": ", ".join(card.classes)},
            {"Patch accuracy": cell(card.curves[-1].score).text},
            printed=[
                Table("", ("epoch", "loss", "validation patch accuracy"), rows),
                "Give it to `train classifier` or `embed` as --encoder.",
            ],
            json_fields=("sites", "classes", "curves"),
        )


KIND = EncoderKind(
    "encoder",
    "Fine-tuned encoder",
    "Adapts an encoder to your slides, for a classifier to use.",
    FineTunedCard,
    ENCODER_RECIPES,
    train_options=("encoder", "cellularity", "epochs"),
    curve_score="accuracy",
)
