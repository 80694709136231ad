"""What made some features. Those of two sources cannot be mixed, though their lengths may agree."""

import math

from histoview.encoders.encoder import Encoder
from histoview.frozen import Frozen
from histoview.slides.grid import PatchSpec

_SAME_RESOLUTION = 0.05  # other programs give a nominal magnification


class FeatureSource(Frozen):
    """A field is None where the features' file does not say."""

    encoder: str | None = None
    key: str | None = None
    """A digest of the encoder's weights and preprocessing: a trained network has the name of the one it began as."""
    patch_size: int | None = None
    mpp: float | None = None

    @classmethod
    def of(cls, encoder: Encoder, patches: PatchSpec) -> "FeatureSource":
        return cls(encoder=encoder.card.name, key=encoder.key, patch_size=patches.size, mpp=patches.mpp)

    def differs_from(self, other: "FeatureSource") -> tuple[str, str] | None:
        """This source and the other in words, by the first thing in which both are known and they differ."""
        if self.encoder and other.encoder and self.encoder != other.encoder:
            return self.encoder, other.encoder
        if self.key and other.key and self.key != other.key:
            return f"{self.encoder} with the weights {self.key[:8]}", f"the one with the weights {other.key[:8]}"
        if self.patch_size and other.patch_size and self.patch_size != other.patch_size:
            return f"patches of {self.patch_size} pixels", f"patches of {other.patch_size} pixels"
        if self.mpp and other.mpp and not math.isclose(self.mpp, other.mpp, rel_tol=_SAME_RESOLUTION):
            return f"patches at {self.mpp:g} microns per pixel", f"patches at {other.mpp:g} microns per pixel"
        return None
