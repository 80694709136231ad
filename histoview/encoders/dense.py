"""A dense network as data: an encoder without its pooling, under heads that each give a map. It needs no torch."""

from collections.abc import Callable, Mapping

import numpy as np

from histoview.encoders.card import EncoderCard
from histoview.encoders.encoder import Encoder, prefixed

STRIDE = 8
"""A pixel of the maps spans so many of the input."""
HIDDEN = 16
"""The features of each head."""
HEADS = "heads."


class DenseCard(EncoderCard):
    """Its output is flat: the logits of every head, then their features, each as a map."""

    heads: int
    outputs: int
    """Of each head."""


def with_heads(trunk: Encoder, heads: int, outputs: int, weights: Mapping[str, np.ndarray] | None = None) -> Encoder:
    """With no `weights`, the heads are yet to be trained. It sees pixels as they are, never resized."""
    card = DenseCard(**dict(trunk.card) | {"input_size": None, "crop": 1.0}, heads=heads, outputs=outputs)
    return Encoder(card, {**trunk.weights, **prefixed(HEADS, weights or {})}, trunk.seen)


def without_heads(dense: Encoder) -> tuple[Encoder, dict[str, np.ndarray]]:
    """The trunk, which gives a patch's features as any encoder does, and the weights of the heads."""
    card = EncoderCard(**{name: getattr(dense.card, name) for name in EncoderCard.model_fields})
    heads = {name.removeprefix(HEADS): array for name, array in dense.weights.items() if name.startswith(HEADS)}
    trunk = {name: array for name, array in dense.weights.items() if not name.startswith(HEADS)}
    return Encoder(card, trunk, dense.seen), heads


def dense_maps(runtime: Callable[[np.ndarray], np.ndarray], tiles: np.ndarray, views: int = 1) -> np.ndarray:
    """(N, channels, side, side) for tiles (N, side * STRIDE, side * STRIDE, 3), averaged over flips and turns."""
    side, total = tiles.shape[1] // STRIDE, None
    for number in range(views):
        flat = runtime(augmented(tiles, number))
        maps = np.rot90(flat.reshape(len(tiles), flat.shape[1] // side**2, side, side), -(number // 2), (2, 3))
        maps = maps[:, :, ::-1] if number % 2 else maps
        total = maps if total is None else total + maps
    assert total is not None
    return total / views if views > 1 else total


def augmented(pixels: np.ndarray, number: int) -> np.ndarray:
    """One of the square's eight symmetries, for test-time augmentation; 0 is the patch as it is."""
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if number % 2 else pixels, number // 2, (1, 2)))
