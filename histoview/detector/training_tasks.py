"""What the experts are to learn from the sample's patches."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import avg_pool2d, cross_entropy, softplus

from histoview.detector.experts import BENIGN_PIXEL, NEGATIVES, TUMOR_PIXEL, TrainingPatches
from histoview.detector.hard_negatives import with_hard_negatives
from histoview.detector.partition import SET_NAMES, A
from histoview.detector.recipe import Recipe
from histoview.encoders.dense import STRIDE
from histoview.encoders.training import Cropping, TrainingTask
from histoview.metrics.measures import auc


def expert_task(name: str, training_set: TrainingPatches, recipe: Recipe) -> TrainingTask:
    """A against one expert's negatives, by cross-entropy in which both classes weigh the same."""
    draws = [rows[np.isin(training_set.sets[rows], (A, *NEGATIVES[name]))] for rows in training_set.draws]
    counts = np.bincount(training_set.sets[draws[0]] == A, minlength=2)
    weights = torch.tensor(counts.sum() / 2 / counts, dtype=torch.float32)

    def loss(logits: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
        truth = (sets == A).long()
        return (cross_entropy(logits, truth, reduction="none") * weights.to(logits.device)[truth]).mean()

    epochs = [draws[number % len(draws)] for number in range(recipe.epochs_for(counts[1]))]
    return _task(f"Training {name}", training_set, recipe, epochs, loss, lambda logits: logits[:, 1] - logits[:, 0])


def dense_task(names: Sequence[str], training_set: TrainingPatches, recipe: Recipe, cropping: Cropping) -> TrainingTask:
    """All experts at once, as heads on one trunk. Every labelled pixel counts.

    A crop of B or C teaches only the experts whose negatives it is of, and so that they weigh as much as A.
    """
    draws = [part for rows in training_set.draws for part in _halves(rows, training_set)]
    counts = np.bincount(training_set.sets[draws[0]], minlength=len(SET_NAMES))
    weights = torch.zeros(len(SET_NAMES), len(names))
    weights[A] = 1
    for expert, name in enumerate(names):
        weights[NEGATIVES[name], expert] = float(counts[A] / max(counts[list(NEGATIVES[name])].sum(), 1))

    def loss(logits: torch.Tensor, sets: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        tumor, benign = (
            avg_pool2d((labels == label)[:, None].float(), STRIDE) for label in (TUMOR_PIXEL, BENIGN_PIXEL)
        )
        weight = weights.to(logits.device)[sets][..., None, None]
        return (tumor * softplus(-logits) + benign * weight * softplus(logits)).mean()

    epochs = [draws[number % len(draws)] for number in range(recipe.epochs_for(counts[A]))]
    task = _task("Training the experts", training_set, recipe, epochs, loss, lambda logits: logits.mean(axis=1))
    return replace(task, cropping=cropping)


def _halves(rows: np.ndarray, training_set: TrainingPatches) -> list[np.ndarray]:
    """A draw has up to twice as many negatives as A. Two epochs share them, and both have the corrected ones."""
    always = (training_set.sets[rows] == A) | training_set.corrected[rows]
    if np.sum(~always) <= np.sum(always):
        return [rows]
    return [np.r_[rows[always], rows[~always][start::2]] for start in (0, 1)]


def _task(
    title: str,
    training_set: TrainingPatches,
    recipe: Recipe,
    epochs: Sequence[np.ndarray],
    loss: Callable[..., torch.Tensor],
    odds: Callable[[np.ndarray], np.ndarray],
) -> TrainingTask:
    def later_epochs(predict: Callable[[np.ndarray], np.ndarray], first: int) -> list[np.ndarray]:
        return with_hard_negatives(epochs, first, training_set, lambda rows: odds(predict(rows)), recipe.hard_negatives)

    return TrainingTask(
        title=title,
        pixels=training_set.pixels,
        targets=training_set.sets.astype(np.int64),
        epochs=epochs,
        outputs=2,
        loss=loss,
        validation=training_set.validation,
        score=lambda logits, sets: auc(sets == A, odds(logits)),
        mine=later_epochs if recipe.hard_negatives else None,
    )
