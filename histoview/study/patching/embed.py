"""The step `embed`: each slide's features, in the HDF5 layout that CLAM and TRIDENT read."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py

from histoview.encoders.catalog import load_encoder
from histoview.encoders.compute import DEFAULT, Compute
from histoview.errors import HistoviewError, SlideError
from histoview.files import fingerprint, replacing, sweep
from histoview.jobs.batch import Batch, each_slide
from histoview.jobs.progress import SILENT, Progress
from histoview.slides.discovery import slide_identity
from histoview.slides.grid import PatchSpec
from histoview.slides.patches import PatchReader
from histoview.study.case import Case, as_cases
from histoview.study.patching.features import runtime_for, unreadable
from histoview.study.patching.patches import patches_key, patches_of, scan


@dataclass(frozen=True)
class Embedded:
    path: Path
    patches: int
    unreadable: int
    """Patches that were left out, because their tiles are damaged."""


def embed(
    slides: Iterable[Case | Path | str],
    out: Path | str,
    *,
    encoder: str = "resnet18",
    patches: PatchSpec = PatchSpec(),
    tissue_sensitivity: float = 0.5,
    compute: Compute = DEFAULT,
    progress: Progress = SILENT,
) -> Batch[Embedded]:
    """Write `out/NAME.h5` for each slide, unless the one that is there is current."""
    cases, out = as_cases(slides), Path(out).absolute()
    load_encoder(encoder, progress)
    sweep(out)
    work = partial(_embed_slide, out, encoder, patches, tissue_sensitivity, compute)
    batch = each_slide("Encoding", work, cases, progress, compute.scheduler, Case.is_small)
    damaged = [unreadable(n, e.unreadable, e.patches + e.unreadable) for n, e in batch.results.items() if e.unreadable]
    return Batch(batch.results, (*batch.problems, *damaged))


def _embed_slide(
    out: Path,
    name: str,
    spec: PatchSpec,
    sensitivity: float,
    compute: Compute,
    case: Case,
    progress: Progress,
) -> Embedded:
    path, encoder = out / f"{case.name}.h5", load_encoder(name)
    key = fingerprint(patches_key(case, spec, sensitivity), encoder.key, compute.precision)
    with contextlib.suppress(OSError, KeyError), h5py.File(path) as kept:
        if "histoview" not in kept.attrs:
            raise HistoviewError(f"{path} was not made by histoview, and would be replaced. Choose another folder.")
        if kept.attrs["histoview"] == key:
            return Embedded(path, len(kept["coords"]), int(kept.attrs["unreadable"]))
    with case.open() as slide:
        patches = patches_of(case, spec, sensitivity, slide)
        runtime, total = runtime_for(encoder, spec, compute, progress), len(patches.cells)
        # Through a Python file, so that a full disk is an ordinary error and not HDF5's.
        with replacing(path) as scratch, scratch.open("w+b") as stream, h5py.File(stream, "w") as file:
            width = encoder.card.dimensions
            features = file.create_dataset("features", (total, width), "f4", chunks=(min(total, 64), width))
            read: list[int] = []
            for part in scan(PatchReader(slide, spec), patches.cells, runtime, runtime, progress):
                features[len(read) : len(read) + len(part.rows)] = part.value
                read += part.rows.tolist()
            if not read:
                raise SlideError(f"None of the patches of {case.name} could be read.")
            features.resize(len(read), axis=0)
            features.attrs.update(encoder=encoder.card.name, name=case.name, slide_identity=slide_identity(case.path))
            coords = file.create_dataset("coords", data=patches.grid.corners(patches.cells[read]))
            coords.attrs.update(patch_size=spec.size, patch_size_level0=patches.grid.size, mpp=spec.mpp, overlap=0)
            coords.attrs.update(level0_magnification=10 / patches.mpp[0], target_magnification=10 / spec.mpp)
            coords.attrs.update(level0_width=slide.size[0], level0_height=slide.size[1], name=case.name)
            file.attrs.update(histoview=key, unreadable=total - len(read))
    return Embedded(path, len(read), total - len(read))
