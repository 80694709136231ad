"""What a model's card says of it, as text."""

from dataclasses import dataclass

from histoview.classifier.model import ClassifierCard
from histoview.detector.model import DetectorCard
from histoview.jobs.progress import Epoch
from histoview.metrics.operating_point import share_text
from histoview.models.model_file import ModelFile
from histoview.workflows.training.train_encoder import FineTunedCard

_Card = DetectorCard | ClassifierCard | FineTunedCard
_CARDS: dict[str, type[_Card]] = {"detector": DetectorCard, "classifier": ClassifierCard, "encoder": FineTunedCard}


@dataclass(frozen=True)
class Facts:
    """`scores` are on patients that the model did not learn from. Test patients are for Evaluate."""

    settings: dict[str, str]
    scores: dict[str, str]
    card: _Card

    @property
    def curves(self) -> tuple[Epoch, ...]:
        return self.card.curves


def facts_of(model: ModelFile) -> Facts:
    card = model.card(_CARDS[model.kind])
    settings = {
        "Kind": card.kind,
        "Recipe": card.recipe.name,
        "Encoder": card.encoder.name or "imported features",
        "Patches": f"{card.patches.size} pixels at {card.patches.mpp:.3g} µm per pixel",
        "Seed": str(card.seed),
    }
    if isinstance(card, DetectorCard):
        decision = card.decision
        settings["Sampled"] = ", ".join(f"{name} {card.counts['sampled'][name]:,}" for name in "ABC")
        settings["Fusion"] = decision.fusion
        scores = {"Patch AUC": figure(next(s.auc for s in decision.fusions if s.name == decision.fusion))}
        if point := decision.rule.validation:
            scores |= {"Slide sensitivity": point.sensitivity, "Slide specificity": point.specificity}
        if caveats := decision.rule.caveats:
            scores["Caution"] = " ".join(caveats)
    elif isinstance(card, ClassifierCard):
        settings["Slides"] = ", ".join(f"{name} {n:,}" for name, n in zip(card.classes, card.slides, strict=True))
        fold = card.out_of_fold
        right = round(fold.accuracy * fold.slides)
        scores = {"Slide accuracy": share_text(right, fold.slides), "Slide AUC": figure(fold.auc)}
    else:
        settings["Classes"] = ", ".join(card.classes)
        scores = {"Patch accuracy": figure(card.curves[-1].score)}
    return Facts(settings, scores, card)


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
