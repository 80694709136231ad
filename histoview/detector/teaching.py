"""What one expert is to learn from the sample's patches."""

import numpy as np
import torch

from histoview.detector.experts import NEGATIVES, Material
from histoview.detector.partition import A
from histoview.detector.recipe import Recipe
from histoview.encoders.training import Lesson
from histoview.evaluation.metrics import auc


def lesson_for(name: str, material: Material, recipe: Recipe) -> Lesson:
    """A against the expert's negatives, by cross-entropy in which both classes weigh the same."""
    draws = [rows[np.isin(material.sets[rows], (A, *NEGATIVES[name]))] for rows in material.draws]
    targets = (material.sets == A).astype(np.int64)
    counts = np.bincount(targets[draws[0]], minlength=2)
    weights = torch.tensor(counts.sum() / 2 / counts, dtype=torch.float32)

    def loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        each = torch.nn.functional.cross_entropy(logits, truth, reduction="none")
        return (each * weights.to(logits.device)[truth]).mean()

    return Lesson(
        title=f"Training {name}",
        pixels=material.pixels,
        targets=targets,
        epochs=[draws[number % len(draws)] for number in range(recipe.epochs_for(counts[1]))],
        outputs=2,
        loss=loss,
        held_out=material.held_out,
        score=lambda logits, truth: auc(truth == 1, logits[:, 1] - logits[:, 0]),
    )
