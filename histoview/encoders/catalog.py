"""Finding an encoder by name or file."""

from functools import lru_cache
from pathlib import Path

from histoview import extensions
from histoview.encoders.encoder import Encoder
from histoview.errors import HistoviewError
from histoview.files import file_digest, fingerprint, user_folder
from histoview.jobs.progress import SILENT, Progress
from histoview.models.model_file import SUFFIX, ModelFile, is_model

GROUP = "histoview.encoders"
BUILT_IN = {"resnet18": "resnet18.tv_in1k", "densenet121": "densenet121.tv_in1k"}


def encoder_names() -> list[str]:
    """The built-in encoders and those of plugins. Any timm model can be named too."""
    return sorted(extensions.load(GROUP))


def load_encoder(name: str | Path, progress: Progress = SILENT) -> Encoder:
    """One of `encoder_names()`, a timm or `hf-hub:` name, a histoview model, or KimiaNet's `.pth` file."""
    path = Path(name)
    if make := extensions.load(GROUP).get(str(name)):
        return make(progress)
    if path.suffix.lower() in (".pth", ".pt"):
        if not path.is_file():
            raise HistoviewError(f"There is no file of weights at {path}.")
        return _kimianet(path)
    if path.is_file() or path.suffix == SUFFIX:
        return _read(ModelFile(path))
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
    return is_model(kept_path(BUILT_IN[name], True))


def timm_encoder(name: str, progress: Progress = SILENT, *, whole_patch: bool = False) -> Encoder:
    """A timm model with its own preprocessing or, with `whole_patch`, with no resize or crop."""
    kept = kept_path(name, whole_patch)
    if not is_model(kept):
        with progress.task(f"Preparing {name} for its first use"):
            from histoview.encoders.pretrained import from_timm

            from_timm(name, whole_patch, progress).save(kept)
    return _read(ModelFile(kept))


def _kimianet(path: Path) -> Encoder:
    kept = kept_path(file_digest(path))
    if not is_model(kept):
        from histoview.encoders.pretrained import from_kimianet

        from_kimianet(path).save(kept)
    return _read(ModelFile(kept))


@lru_cache(maxsize=2)
def _read(file: ModelFile) -> Encoder:
    return Encoder.inside(file)


def kept_path(*source: object) -> Path:
    """Encoders are kept as model files, so that later runs need neither torch nor the network."""
    return user_folder("cache") / "encoders" / f"{fingerprint(*source)}{SUFFIX}"
