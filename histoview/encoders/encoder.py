"""An encoder as data: a card and weights. Nothing here needs torch."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from histoview.encoders.card import EncoderCard
from histoview.encoders.seen import Seen
from histoview.files import fingerprint


@dataclass(frozen=True, eq=False)
class Encoder:
    """A network that turns a patch into features. Experts, pretrained and fine-tuned networks are all this."""

    card: EncoderCard
    weights: Mapping[str, np.ndarray] = field(repr=False)
    seen: tuple[Seen, ...] = ()

    @cached_property
    def key(self) -> str:
        """The same for encoders that give the same features, whatever file they came from."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return fingerprint(self.card.model_dump(exclude={"name", "prefix"}), digest.hexdigest())

    def enlarging(self, size: int, smallest: int) -> "Encoder":
        """Itself, but enlarging patches of `size` to `smallest`: networks made for photographs see more so.

        One that resizes already, or that was trained on patches, keeps the scale that it knows.
        """
        if size >= smallest or self.card.input_size or self.seen:
            return self
        return Encoder(self.card.model_copy(update={"input_size": smallest}), self.weights)

    def arrays(self) -> dict[str, np.ndarray]:
        """Its weights, named as they are in a model file."""
        return prefixed(self.card.prefix, self.weights)


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}
