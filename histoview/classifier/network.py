"""FocAtt-MIL for training: all members and several bags in one pass. `focatt.py` has the equations."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from histoview.classifier.focatt import patch_terms
from histoview.classifier.recipe import Recipe


class _Layer(nn.Module):
    """A linear layer for each of M members: (N, inputs) or (M, N, inputs) -> (M, N, outputs)."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1, bias: float = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-gain, gain) / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.full((members, 1, outputs), float(bias)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.bias, x.expand(len(self.weight), -1, -1), self.weight)


class FocAttNetwork(nn.Module):
    """Bags lie end to end, so there is no padding. `usual_size` scales a summed context to about 1."""

    usual_size: torch.Tensor

    def __init__(self, recipe: Recipe, dimensions: int, classes: int, usual_size: float) -> None:
        super().__init__()
        self.recipe, members, width = recipe, recipe.members, recipe.width
        self.hidden, self.theta, self.transform = (_Layer(members, dimensions, width) for _ in range(3))
        self.context, self.focal_hidden = (_Layer(members, width, width) for _ in range(2))
        self.predict = _Layer(members, width, classes)
        self.attend = _Layer(members, width, 1, bias=-3)  # low, so that a few patches can rise far above the rest
        self.focal = _Layer(members, width, classes, gain=0.01, bias=math.log(math.e - 1))  # gamma starts near 1
        self.register_buffer("usual_size", torch.tensor(float(usual_size)))

    def forward(self, x: torch.Tensor, sizes: Sequence[int], counts: torch.Tensor) -> torch.Tensor:
        """log y (M, B, C) of B bags of these `sizes` in x (N, D). A drawn patch stands for `counts` (N,) patches."""
        bag_of = torch.repeat_interleave(torch.tensor(sizes)).to(x.device)
        belongs = nn.functional.one_hot(bag_of, len(sizes)).to(x.dtype)  # (N, B)
        adding = belongs.T * counts
        context = self._pooled(self.theta(x).relu_(), sizes, adding) if self.recipe.has_context else None
        terms, _, _ = patch_terms(self.recipe, nn.functional, self._layer, x, context, belongs.matmul)
        if self.recipe.variant == "max-pooling":
            return _highest(terms, sizes).log_softmax(2)
        top = _highest(terms.detach(), sizes)
        return ((adding @ (terms - top[:, bag_of]).exp()).log() + top).log_softmax(2)

    def _pooled(self, values: torch.Tensor, sizes: Sequence[int], adding: torch.Tensor) -> torch.Tensor:
        if self.recipe.pooling == "max":
            return _highest(values, sizes)
        return adding @ values / (self.usual_size if self.recipe.pooling == "sum" else adding.sum(1, keepdim=True))

    def _layer(self, name: str, x: torch.Tensor) -> torch.Tensor:
        dropout = self.recipe.dropout if name == "predict" else 0
        return self.get_submodule(name)(nn.functional.dropout(x, dropout, self.training))


def _highest(values: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
    return torch.stack([part.amax(1) for part in values.split(list(sizes), 1)], 1)
