"""Setting a segmenter's maps of validation crops beside their labels, and temperature scaling."""

import numpy as np

from histoview.encoders.dense import STRIDE

_TEMPERATURES = 2 ** np.linspace(-1, 2, 13)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the classes of (N, classes, ...)."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def middle_cover(crops: np.ndarray, side: int, classes: int) -> np.ndarray:
    """(N, classes, side, side): how much of each pixel of a map of the crops' middle each class covers."""
    start = (crops.shape[1] - side * STRIDE) // 2
    middle = slice(start, start + side * STRIDE)
    labels = crops[:, middle, middle, 3].reshape(len(crops), side, STRIDE, side, STRIDE)
    return np.stack([(labels == each + 1).mean(axis=(2, 4), dtype=np.float32) for each in range(classes)], axis=1)


def fit_temperature(logits: np.ndarray, cover: np.ndarray) -> float:
    """What to divide the logits by for the least cross-entropy. It changes no pixel's class."""
    losses = [-np.sum(cover * np.log(softmax(logits / each) + 1e-6)) for each in _TEMPERATURES.tolist()]
    return float(_TEMPERATURES[np.argmin(losses)])
