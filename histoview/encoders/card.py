"""How to rebuild an encoder."""

from typing import Any, Literal

from histoview.frozen import Frozen


class EncoderCard(Frozen):
    """How to rebuild a network with timm, and how it wants its pixels."""

    name: str
    architecture: str
    arguments: dict[str, Any] = {}
    dimensions: int
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    input_size: int | None = None
    """Patches are resized to this, unless it is None."""
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    crop: float = 1.0
    """The central share of a resized patch that the network sees."""
    final_activation: bool = True
    """False for KimiaNet, which pools straight after DenseNet's last normalisation."""
    without: tuple[str, ...] = ()
    """Last stages of the architecture that are left out."""
    prefix: str = "encoder."
    """The start of the names of its weights in the file."""
