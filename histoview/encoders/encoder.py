"""An encoder as data: a card and weights. Nothing here needs torch."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from histoview.encoders.card import EncoderCard
from histoview.encoders.seen import Seen
from histoview.errors import HistoviewError
from histoview.files import fingerprint
from histoview.models.model_file import Card, ModelFile, prefixed, write_model


@dataclass(frozen=True, eq=False)
class Encoder:
    """A network that turns a patch into features. Experts, pretrained and fine-tuned networks are all this."""

    card: EncoderCard
    weights: Mapping[str, np.ndarray] = field(repr=False)
    seen: tuple[Seen, ...] = ()

    @classmethod
    def inside(cls, file: ModelFile, prefix: str | None = None) -> "Encoder":
        """The encoder that a model of any kind holds; of a detector, its most general expert."""
        card = file.card(Card)
        if not card.encoder.architecture:
            raise HistoviewError(f"{file.path.name} learnt from imported features, so it holds no encoder.")
        return cls(card.encoder, file.arrays(prefix or card.encoder.prefix), card.seen)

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

    def save(self, path: Path) -> None:
        seen = tuple(each.passed_on() for each in self.seen)
        write_model(path, Card(kind="encoder", encoder=self.card, seen=seen), self.arrays())
