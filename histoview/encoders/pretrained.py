"""Turning other people's weights into encoders."""

import json
import pickle
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from histoview.encoders import download  # isort: skip  (first: it turns the hub's telemetry off)
import timm

from histoview.encoders.card import EncoderCard
from histoview.encoders.encoder import Encoder
from histoview.encoders.network import backbone, measured, weights_of
from histoview.errors import HistoviewError
from histoview.jobs.progress import Progress

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_KIMIANET_PREFIX = "module.model.0."


def from_timm(name: str, whole_patch: bool, progress: Progress) -> Encoder:
    repository, architecture, arguments, config = _describe(name, progress)
    state = _read_weights(download.fetch(repository, download.WEIGHT_FILES, progress))
    if any(key.endswith("ls1.gamma") for key in state):
        arguments = {"init_values": 1e-5} | arguments  # layer scale, which some published configs leave out
    resizing = {
        "input_size": config["input_size"][-1],
        "crop": config.get("crop_pct") or 1.0,
        "interpolation": "bicubic" if config.get("interpolation") == "bicubic" else "bilinear",
    }
    card = {"name": name, "architecture": architecture, "arguments": arguments}
    card |= {"mean": config["mean"], "std": config["std"]} | ({} if whole_patch else resizing)
    return _assemble(card, state)


def from_kimianet(path: Path) -> Encoder:
    state = {
        "features." + key.removeprefix(_KIMIANET_PREFIX): value
        for key, value in _read_weights(path).items()
        if key.startswith(_KIMIANET_PREFIX)
    }
    if not state:
        raise HistoviewError(f"{path.name} does not hold KimiaNet's weights ({_KIMIANET_PREFIX}* is missing).")
    card = {"name": "kimianet", "architecture": "densenet121", "final_activation": False}
    return _assemble(card | IMAGENET, state)


def _describe(name: str, progress: Progress) -> tuple[str, str, dict[str, Any], dict[str, Any]]:
    """The repository, architecture, its arguments and the preprocessing of a timm or hub name."""
    repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if repository.count("/") == 1 and not Path(name).is_absolute() and not name.startswith("."):
        config = json.loads(download.fetch(repository, ("config.json",), progress).read_bytes())
        if "architecture" not in config:
            raise HistoviewError(f"{repository} is not a timm model: its config.json names no architecture.")
        architecture = config["architecture"]
        known = timm.get_pretrained_cfg(architecture)
        preprocessing = (known.to_dict() if known else {}) | config.get("pretrained_cfg", config)
        return repository, architecture, config.get("model_args", {}), preprocessing
    try:
        known = timm.get_pretrained_cfg(name)
    except RuntimeError:
        known = None
    if known is None or not known.hf_hub_id:
        raise HistoviewError(
            f"There is no encoder '{name}'. Give resnet18, densenet121, the name of a pretrained timm model, "
            "hf-hub:OWNER/MODEL, or the path of a model file."
        )
    return known.hf_hub_id, name.partition(".")[0], {}, known.to_dict()


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        TypeError,
        ValueError,
    ) as error:
        raise HistoviewError(f"{path} is damaged, or holds more than plain weights.") from error


def _assemble(fields: dict[str, Any], state: dict[str, torch.Tensor]) -> Encoder:
    """Load `state` into the architecture, dropping its classifier, and measure how long its features are."""
    card = EncoderCard(dimensions=0, **fields)
    body = backbone(card)
    try:
        missing = body.load_state_dict(state, strict=False).missing_keys
    except RuntimeError as error:
        raise HistoviewError(f"The weights of {card.name} do not fit {card.architecture}.") from error
    if missing:
        raise HistoviewError(f"The weights of {card.name} lack {missing[0]}, which {card.architecture} needs.")
    return measured(Encoder(card, weights_of(body)))
