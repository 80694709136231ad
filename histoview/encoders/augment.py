"""Random views of a batch of patches, made on the device that trains on them."""

import numpy as np
import torch

# Optical density of haematoxylin, eosin and DAB in red, green and blue (Ruifrok and Johnston, 2001).
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])


def turned(pixels: torch.Tensor) -> torch.Tensor:
    """Give each eighth of a shuffled batch (N, size, size, 3) one of the square's eight symmetries."""
    parts = enumerate(pixels.tensor_split(8))
    return torch.cat([torch.rot90(part.flip(1) if turn >= 4 else part, turn, (1, 2)) for turn, part in parts])


def restained(pixels: torch.Tensor, strength: float, rng: np.random.Generator) -> torch.Tensor:
    """Vary each patch's stains in optical density: their amount by `strength`, and their hue by less."""
    count = len(pixels)
    amounts = np.exp(rng.uniform(-strength, strength, (count, 3, 1)))
    hues = _STAINS * np.exp(0.4 * rng.uniform(-strength, strength, (count, 3, 3)))
    mixing = torch.from_numpy((np.linalg.inv(_STAINS) @ (amounts * hues)).astype(np.float32)).to(pixels.device)
    tint = torch.from_numpy((0.2 * rng.uniform(-strength, strength, (count, 1, 3))).astype(np.float32))
    log_light = pixels.reshape(count, -1, 3).float().add_(1).div_(256).log_()
    light = torch.baddbmm(tint.to(pixels.device), log_light, mixing).exp_()
    return light.mul_(256).sub_(1).clamp_(0, 255).view(pixels.shape)
