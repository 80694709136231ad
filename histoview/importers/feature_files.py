"""Features that other programs made: CLAM's and TRIDENT's `.h5` files, and bare tensors in `.pt` files."""

import math
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from histoview.encoders.feature_rows import BLOCK
from histoview.encoders.seen import Seen
from histoview.errors import HistoviewError, MissingSlideError, SlideError
from histoview.files import fingerprint
from histoview.jobs.batch import Batch, Problem, each_slide
from histoview.jobs.progress import Progress
from histoview.models.feature_source import FeatureSource
from histoview.slides.grid import Grid
from histoview.slides.perceptual import PATTERN, near_duplicates
from histoview.study.cache import array_digest
from histoview.study.settings import SlideRecord

SUFFIXES = (".h5", ".hdf5", ".pt")
SEEN = TypeAdapter(tuple[Seen, ...])
_IMAGE_FIELDS = {"image": r"^[0-9a-f]{20}$", "perceptual_hash": PATTERN}
_MOST_CELLS_ACROSS = 4096


class FeaturesError(SlideError):
    status = "bad features"


def find_feature_files(folder: Path) -> dict[str, Path]:
    """By slide name. Of a slide's `.h5` and `.pt`, the first is taken: it has coordinates."""
    found = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if is_feature_file(path) and not path.name.startswith(".") and not _holds_places_alone(path):
            found[path.stem].append(path)
    chosen = {}
    for name, paths in found.items():
        chosen[name], *others = [path for path in paths if path.suffix.lower() != ".pt"] or paths
        if others:
            raise HistoviewError(f"{name} has two feature files, {chosen[name]} and {others[0]}. Give one's folder.")
    return chosen


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def file_stamp(path: Path) -> str:
    """Changes when the file is replaced."""
    _require_there(path)
    status = path.stat()
    return fingerprint(status.st_size, status.st_mtime_ns)


@dataclass(frozen=True)
class FeatureFile:
    """A slide's imported bag. Only its shape is read until `blocks` are asked for."""

    name: str
    path: Path
    shape: tuple[int, int]
    source: FeatureSource
    """What the file says made it."""
    seen: tuple[Seen, ...]
    """What its encoder was trained on, if `embed` wrote the file."""
    slide: str | None
    """The identity of the slide, if `embed` wrote the file."""
    image: Mapping[str, str]
    """Likewise, its record's `image` and `perceptual_hash`."""

    @classmethod
    def open(cls, name: str, path: Path) -> "FeatureFile":
        with _opened(path) as (features, coords):
            shape, said = tuple(features.shape), getattr(features, "attrs", {})
            source, slide = _source(said, getattr(coords, "attrs", {})), said.get("slide_identity")
            seen = _seen(said.get("encoder_seen", "[]"))
            image = {key: said[key] for key, form in _IMAGE_FIELDS.items() if re.match(form, str(said.get(key)))}
            is_vouched_for = "encoder_seen" in said or not (slide and ", fine-tuned (" in (source.encoder or ""))
        if not is_vouched_for:
            raise FeaturesError(
                f"The features of {name} do not say what their encoder was trained on. Run `embed` again."
            )
        if not math.prod(shape):
            raise FeaturesError(f"The bag of {name} is empty: {path} holds no features.")
        if len(shape) != 2:
            raise FeaturesError(f"The features of {name} have the shape {shape}, and not a row for each patch.")
        return cls(
            name, path, shape, source, seen, slide if isinstance(slide, str) and slide.isalnum() else None, image
        )

    def require_of(self, record: SlideRecord) -> None:
        """Refuse features that `embed` made from another image than the record's slide, or a copy of it."""
        image, looks = self.image.get("image"), self.image.get("perceptual_hash")
        if not (record.path and record.image and image) or image == record.image:
            return
        hashes = list(filter(None, (looks, record.perceptual_hash)))
        if len(hashes) < 2 or not any(near_duplicates(hashes[:1], hashes[1:])):
            raise FeaturesError(f"The features of {self.name} are of another image than its slide. Run `embed` again.")

    def __len__(self) -> int:
        return self.shape[0]

    def blocks(self) -> Iterator[np.ndarray]:
        with _opened(self.path) as (features, _):
            for start in range(0, len(self), BLOCK):
                rows = features[start : start + BLOCK]
                with np.errstate(over="ignore"):
                    block = np.asarray(rows if isinstance(rows, np.ndarray) else rows.float(), np.float32)
                if not np.isfinite(block).all():
                    raise FeaturesError(f"The features of {self.name} hold NaN or infinite values: {self.path}.")
                yield block

    def identity(self) -> str:
        """Its slide's, or else a digest of the features. Reading them all also shows that they are finite."""
        digests = [array_digest(block) for block in self.blocks()]
        return self.slide or fingerprint(digests)

    def places(self) -> tuple[Grid, np.ndarray, np.ndarray]:
        """A grid to draw on, each patch's nearest cell, and its (x, y, size): NaN where the file does not say."""
        with _opened(self.path) as (_, coords):
            corners = np.asarray(np.nan if coords is None else coords, float)
            size = 0.0 if coords is None else float(coords.attrs.get("patch_size_level0", 0))
        if coords is None:
            return Grid((0, 0), (1, 1), (1, len(self))), np.arange(len(self)), np.full((len(self), 3), np.nan)
        if corners.shape != (len(self), 2) or not np.isfinite(corners).all():
            raise FeaturesError(f"{self.name} has {len(self):,} feature vectors, but not an (x, y) for each.")
        gap = _usual_gap(corners)
        size = size or gap
        # Where patches overlap, a cell is one stride wide and lies in the middle of its patch.
        stride = min(size, gap or size)
        origin = (corners.min(axis=0) + (size - stride) / 2).astype(int)
        step = max(stride, float(np.ptp(corners, axis=0).max()) / _MOST_CELLS_ACROSS, 1)
        columns, rows = np.rint((corners - corners.min(axis=0)) / step).astype(np.int64).T
        grid = Grid(tuple(origin.tolist()), (step, step), (int(rows.max()) + 1, int(columns.max()) + 1))
        return grid, rows * grid.shape[1] + columns, np.column_stack([corners, np.full(len(self), size or np.nan)])


def check_features(records: Sequence[SlideRecord], progress: Progress) -> Batch[tuple[FeatureFile, str]]:
    """Read every file through. Gives each with its identity, and a problem for each that could not be learnt from."""

    def read(record: SlideRecord, _: Progress) -> tuple[FeatureFile, str]:
        if not record.features:
            raise FeaturesError(f"{record.name} has no feature file, though other slides do.")
        file = FeatureFile.open(record.name, record.features)
        file.require_of(record)
        return file, file.identity()

    batch = each_slide("Checking features", read, records, progress)
    return Batch(batch.results, (*batch.problems, *_mismatches([file for file, _ in batch.results.values()])))


def usual_source(files: Sequence[FeatureFile]) -> FeatureSource:
    """In each respect, what most of the files that say anything say."""
    said = {
        field: Counter(filter(None, (getattr(file.source, field) for file in files)))
        for field in FeatureSource.model_fields
    }
    return FeatureSource.model_validate({field: its.most_common(1)[0][0] for field, its in said.items() if its})


def seen_by_encoders(files: Iterable[FeatureFile]) -> tuple[Seen, ...]:
    """What the encoders behind these files were trained on."""
    by_encoder = {file.source.key: file.seen for file in files if file.seen}
    return tuple(each for seen in by_encoder.values() for each in seen)


def _mismatches(files: Sequence[FeatureFile]) -> Iterator[Problem]:
    """The files whose features are of another length, encoder or scale than most."""
    usual, lengths = usual_source(files), Counter(file.shape[1] for file in files).most_common(1)
    for file in files:
        if file.shape[1] != (length := lengths[0][0]):
            message = f"{file.name} has {file.shape[1]} features a patch, where most have {length}."
            yield Problem(file.name, FeaturesError.status, message)
        elif differ := file.source.differs_from(usual):
            message = f"The features of {file.name} are from {differ[0]}, and most are from {differ[1]}."
            yield Problem(file.name, FeaturesError.status, message)


def _source(features: Mapping[str, Any], coords: Mapping[str, Any]) -> FeatureSource:
    """From the attributes that `embed` and TRIDENT write. TRIDENT gives a magnification, where 10x is 1 um a pixel."""

    def text(name: str) -> str | None:
        value = features.get(name)
        return value.decode() if isinstance(value, bytes) else None if value is None else str(value) or None

    def number(name: str) -> float | None:
        with suppress(TypeError, ValueError):
            return value if 0 < (value := float(coords.get(name, 0))) < math.inf else None
        return None

    size, power = number("patch_size"), number("target_magnification")
    mpp = number("mpp") or (power and 10 / power)
    return FeatureSource(
        encoder=text("encoder"), key=text("encoder_key"), patch_size=round(size) if size else None, mpp=mpp
    )


@lru_cache(maxsize=4)
def _seen(text: str) -> tuple[Seen, ...]:
    """Every file of a cohort has the same long text."""
    return SEEN.validate_json(text)


def _usual_gap(corners: np.ndarray) -> float:
    """The commonest distance between neighbours, or 0. It stands for the patch size, which CLAM does not record."""
    from scipy.spatial import KDTree

    distinct = np.unique(corners, axis=0)
    gaps = KDTree(distinct).query(distinct, [2], p=np.inf)[0][:, 0]
    return Counter(gaps.tolist()).most_common(1)[0][0] if len(distinct) > 1 else 0


def _holds_places_alone(path: Path) -> bool:
    """Both programs keep files of patch coordinates beside the features."""
    import h5py

    try:
        with h5py.File(path) as file:
            return "coords" in file and "features" not in file
    except OSError:
        return False


def _require_there(path: Path) -> None:
    if not path.is_file():
        raise MissingSlideError(f"There is no feature file at {path}.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The features, and the coordinates or None, both still on disk. A `.pt` file may run no code."""
    _require_there(path)
    try:
        if path.suffix.lower() == ".pt":
            import torch

            yield torch.load(path, map_location="cpu", weights_only=True, mmap=True).detach(), None
        else:
            import h5py

            with h5py.File(path) as file:
                yield file["features"], file.get("coords")
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError, pickle.UnpicklingError) as error:
        raise FeaturesError(
            f"{path} is damaged, or is neither HDF5 with a table of numbers named `features` nor a bare tensor."
        ) from error
