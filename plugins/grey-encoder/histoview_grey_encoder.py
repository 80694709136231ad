"""ResNet-18 with the conversion to grey folded into its first convolution, so that it costs nothing."""

import numpy as np

from histoview.encoders.catalog import resnet18
from histoview.encoders.encoder import Encoder
from histoview.jobs.progress import Progress

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


def grey_resnet18(progress: Progress) -> Encoder:
    colour = resnet18(progress)
    name, kernels = next((name, w) for name, w in colour.weights.items() if w.ndim == 4 and w.shape[1] == 3)
    grey_kernels = kernels.sum(axis=1, keepdims=True) * _LUMA[:, None, None]
    mean, std = (float(_LUMA @ values) for values in (colour.card.mean, colour.card.std))
    card = colour.card.model_copy(update={"name": "resnet18-grey", "mean": (mean,) * 3, "std": (std,) * 3})
    return Encoder(card, {**colour.weights, name: grey_kernels})
