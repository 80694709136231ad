"""Showing the held-out patients' slides to the trained experts."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from histoview.detector.decision import HeldOutSlide
from histoview.detector.experts import Expert, Opinions, Panel
from histoview.encoders.compute import Compute
from histoview.files import fingerprint, replacing
from histoview.jobs.batch import each
from histoview.jobs.progress import Progress
from histoview.slides.grid import PatchSpec
from histoview.slides.patches import PatchReader
from histoview.study.cache import RowWriter, read_index, write_index
from histoview.study.patching.partition import SlidePartition
from histoview.study.patching.patches import scan


def score_held_out(
    work: Path,
    slides: Sequence[SlidePartition],
    experts: Sequence[Expert],
    spec: PatchSpec,
    views: int,
    compute: Compute,
    progress: Progress,
) -> list[HeldOutSlide]:
    """Every readable patch of each slide. The features stay on disk in `work`."""
    step = partial(_score, work, experts, spec, views, compute)
    scored = []
    for slide, path in zip(
        slides, each("Scoring held-out slides", step, slides, progress, compute.scheduler), strict=True
    ):
        index = read_index(path) or {}
        rows = index["rows"]
        if len(rows):
            opinions = Opinions(np.load(path, mmap_mode="r")[: len(rows)], index["probabilities"])
            person, patches = slide.case.record.person, slide.patches
            scored.append(
                HeldOutSlide(
                    person,
                    bool(slide.tumour),
                    patches.grid,
                    patches.mpp,
                    patches.cells[rows],
                    slide.sets[rows],
                    opinions,
                )
            )
    return scored


def _score(
    work: Path,
    experts: Sequence[Expert],
    spec: PatchSpec,
    views: int,
    compute: Compute,
    slide: SlidePartition,
    progress: Progress,
) -> Path:
    path = work / f"opinions-{fingerprint(slide.name)}.npy"
    if read_index(path):
        return path
    panel, cells = Panel(experts, spec.size, views, compute, progress), slide.patches.cells
    shape = (len(cells), len(experts), experts[0].encoder.card.dimensions)
    rows, probabilities, written = [], [], 0
    with (
        slide.case.open() as opened,
        replacing(path) as scratch,
        RowWriter(scratch, shape, np.float16) as writer,
    ):
        for part in scan(PatchReader(opened, spec), cells, panel, panel.runtimes[0], progress):
            writer.write(written + np.arange(len(part.rows)), part.value.features)
            written += len(part.rows)
            rows.append(part.rows)
            probabilities.append(part.value.probabilities)
    write_index(path, {"rows": np.concatenate(rows), "probabilities": np.concatenate(probabilities)})
    return path
