"""Pretrained weights: from the user's folder, the Hugging Face cache, or downloaded once."""

import os
from pathlib import Path
from typing import Any

from histoview.errors import HistoviewError
from histoview.files import user_folder
from histoview.jobs.progress import Progress, Task

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read once, when the hub's client is imported

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def supplied_folder(repository: str) -> Path:
    """Where a user with no network puts a repository's files."""
    return user_folder("data") / "weights" / repository.replace("/", "--")


def fetch(repository: str, names: tuple[str, ...], progress: Progress) -> Path:
    """The first of the files `names` that the repository has. The network is the last place tried."""
    for name in names:
        for found in (supplied_folder(repository) / name, _cached(repository, name)):
            if found and found.is_file():
                return found
    try:
        for name in names[:-1]:
            try:
                return _download(repository, name, progress)
            except LocalEntryNotFoundError:
                raise
            except EntryNotFoundError:
                continue
        return _download(repository, names[-1], progress)
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        progress.check()
        raise HistoviewError(
            f"Could not download {repository}: the name is wrong, it needs a Hugging Face login, or there is "
            f"no network. To supply it yourself, get {names[0]} from https://huggingface.co/{repository} "
            f"and put it in {supplied_folder(repository)}"
        ) from error


def _cached(repository: str, name: str) -> Path | None:
    found = huggingface_hub.try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, name: str, progress: Progress) -> Path:
    with progress.task(f"Downloading {repository}", 1) as task:
        return Path(huggingface_hub.hf_hub_download(repository, name, tqdm_class=_bar_for(task)))


def _bar_for(task: Task) -> Any:
    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            task.advance((n or 0) / self.total if self.total else 0)

    return Bar
