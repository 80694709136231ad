"""What a segmenter is to learn from labelled crops."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import avg_pool2d

from histoview.encoders.dense import STRIDE
from histoview.encoders.training import Cropping, TrainingTask
from histoview.metrics.overlap import confusion, ious, mean_of
from histoview.segmenter.calibration import middle_cover


def segmentation_task(
    pixels: np.ndarray, epochs: Sequence[np.ndarray], validation: np.ndarray, classes: int, cropping: Cropping
) -> TrainingTask:
    """Cross-entropy against the share of each map pixel that each class covers. Unlabelled pixels count for nothing."""

    def loss(logits: torch.Tensor, _: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        numbers = torch.arange(1, classes + 1, device=labels.device)[:, None, None]
        cover = avg_pool2d((labels[:, None] == numbers).float(), STRIDE)
        return -(cover * logits.log_softmax(dim=1)).sum() / cover.sum().clamp(min=1)

    def mean_iou(logits: np.ndarray, rows: np.ndarray) -> float | None:
        cover = middle_cover(pixels[rows], logits.shape[-1], classes)
        return mean_of(ious(confusion(cover.swapaxes(0, 1), logits.argmax(axis=1), classes)))

    return TrainingTask(
        title="Training the segmenter",
        pixels=pixels,
        targets=np.arange(len(pixels)),
        epochs=epochs,
        outputs=classes,
        loss=loss,
        validation=validation,
        score=mean_iou,
        cropping=replace(cropping, pooled=False),
    )
