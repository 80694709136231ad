"""Finding a pretrained encoder by name, and keeping it so that later runs need neither torch nor the network."""

import json
from functools import lru_cache
from pathlib import Path

import safetensors

from histoview import extensions
from histoview.encoders.card import EncoderCard
from histoview.encoders.checksum import is_intact, write_arrays
from histoview.encoders.encoder import Encoder
from histoview.errors import HistoviewError
from histoview.files import file_digest, fingerprint, user_folder
from histoview.jobs.progress import SILENT, Progress

GROUP = "histoview.encoders"
BUILT_IN = {"resnet18": "resnet18.tv_in1k", "densenet121": "densenet121.tv_in1k"}


def encoder_names() -> list[str]:
    """The built-in encoders and those of plugins. Any timm model can be named too."""
    return sorted(extensions.load(GROUP))


def pretrained_encoder(name: str | Path, progress: Progress = SILENT) -> Encoder:
    """One of `encoder_names()`, a timm or `hf-hub:` name, or KimiaNet's `.pth` file."""
    path = Path(name)
    if make := extensions.load(GROUP).get(str(name)):
        return make(progress)
    if path.suffix.lower() in (".pth", ".pt"):
        if not path.is_file():
            raise HistoviewError(f"There is no file of weights at {path}.")
        return _kimianet(path)
    if str(name).lower() == "kimianet":
        raise HistoviewError(
            "KimiaNet's licence does not let histoview fetch it. Give the path of your copy of "
            "KimiaNetPyTorchWeights.pth as the encoder."
        )
    return timm_encoder(str(name), progress)


def encoder_label(name: str) -> str:
    """What a model may say of the encoder that it was given: of a file, not the folder."""
    return Path(name).name if Path(name).is_file() else name


def resnet18(progress: Progress = SILENT) -> Encoder:
    return timm_encoder(BUILT_IN["resnet18"], progress, whole_patch=True)


def densenet121(progress: Progress = SILENT) -> Encoder:
    return timm_encoder(BUILT_IN["densenet121"], progress, whole_patch=True)


def is_kept(name: str) -> bool:
    """Whether this built-in encoder loads with no download and no torch."""
    return _is_sound(kept_path(BUILT_IN[name], True))


def timm_encoder(name: str, progress: Progress = SILENT, *, whole_patch: bool = False) -> Encoder:
    """A timm model with its own preprocessing or, with `whole_patch`, with no resize or crop."""
    kept = kept_path(name, whole_patch)
    if not _is_sound(kept):
        with progress.task(f"Preparing {name} for its first use"):
            from histoview.encoders.pretrained import from_timm

            keep(from_timm(name, whole_patch, progress), kept)
    return _read(kept, kept.stat().st_mtime_ns)


def _kimianet(path: Path) -> Encoder:
    kept = kept_path(file_digest(path))
    if not _is_sound(kept):
        from histoview.encoders.pretrained import from_kimianet

        keep(from_kimianet(path), kept)
    return _read(kept, kept.stat().st_mtime_ns)


def keep(encoder: Encoder, path: Path) -> None:
    write_arrays(path, {"encoder": encoder.card.model_dump(mode="json")}, encoder.arrays())


def _is_sound(path: Path) -> bool:
    return path.is_file() and is_intact(path)


@lru_cache(maxsize=2)
def _read(path: Path, modified: int) -> Encoder:
    with safetensors.safe_open(path, "numpy") as file:
        card = EncoderCard(**json.loads(file.metadata()["histoview"])["encoder"])
        return Encoder(card, {name.removeprefix(card.prefix): file.get_tensor(name) for name in file.offset_keys()})


def kept_path(*source: object) -> Path:
    return user_folder("cache") / "encoders" / f"{fingerprint(*source)}.hvm"
