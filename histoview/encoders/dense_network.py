"""A dense network as a torch module: 1 x 1 heads on the trunk's stages at strides 8 and 16."""

import torch
from torch import nn

from histoview.encoders.dense import HEADS, HIDDEN, STRIDE, DenseCard, with_heads, without_heads
from histoview.encoders.encoder import Encoder, prefixed
from histoview.encoders.network import Network, load_weights, weights_of


class DenseNetwork(Network):
    """Pixels (N, side, side, 3) from 0 to 255 -> maps. The side must be a multiple of 16."""

    def __init__(self, encoder: Encoder) -> None:
        trunk, weights = without_heads(encoder)
        super().__init__(trunk)
        assert isinstance(encoder.card, DenseCard)
        self.dense_card = card = encoder.card
        (fine, coarse), width = _stages(self.body), card.heads * HIDDEN
        self._tapped = (fine["module"], coarse["module"])
        self.heads = nn.ModuleDict(
            {
                "fine": nn.Conv2d(fine["num_chs"], width, 1),
                "coarse": nn.Conv2d(coarse["num_chs"], width, 1, bias=False),
                "logits": nn.Conv2d(width, card.heads * card.outputs, 1, groups=card.heads),
            }
        )
        if weights:
            load_weights(self.heads, weights)

    def maps(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits (N, heads * outputs, side / 8, side / 8), and the features under them."""
        stages: list[torch.Tensor] = []
        hooks = [
            self.body.get_submodule(name).register_forward_hook(lambda _, __, output: stages.append(output))
            for name in self._tapped
        ]
        try:
            self.body.forward_features(  # type: ignore[operator]
                self.normalised(pixels)
            )
        finally:
            for hook in hooks:
                hook.remove()
        coarse = nn.functional.interpolate(self.heads["coarse"](stages[1]), scale_factor=2.0, mode="bilinear")
        features = nn.functional.gelu(self.heads["fine"](stages[0]) + coarse)
        return self.heads["logits"](features), features

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat(self.maps(pixels), dim=1).flatten(1)

    def encoder(self, like: Encoder) -> Encoder:
        return Encoder(self.dense_card, weights_of(self.body) | prefixed(HEADS, weights_of(self.heads)), like.seen)


def network_for(encoder: Encoder) -> Network:
    return DenseNetwork(encoder) if isinstance(encoder.card, DenseCard) else Network(encoder)


def can_be_dense(encoder: Encoder) -> bool:
    """Whether it has stages at both strides, and takes any size: a convolutional network."""
    try:
        with torch.inference_mode():
            maps = DenseNetwork(with_heads(encoder, 1, 1)).eval().maps(torch.zeros((1, 80, 80, 3)))[0]
    except (
        AssertionError,
        RuntimeError,
        IndexError,
        ValueError,
        AttributeError,
    ):  # each architecture refuses in its own way
        return False
    return maps.shape[-1] == 80 // STRIDE


def _stages(body: nn.Module) -> list[dict]:
    listed = getattr(body, "feature_info", [])
    by_stride = {stage["reduction"]: stage for stage in getattr(listed, "info", listed)}
    return [by_stride[stride] for stride in (STRIDE, 2 * STRIDE) if stride in by_stride]
