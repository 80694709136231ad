"""The step `export`: the partition and the sample, as a table or as images."""

from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np

from histoview.detector.partition import SET_NAMES
from histoview.files import replacing, require_replaceable, write_csv
from histoview.jobs.progress import SILENT, Progress
from histoview.slides.patches import PatchReader
from histoview.study.patching.partition import Partition, partition_study
from histoview.study.patching.sample import Sample
from histoview.study.study import Study

_HEADER = ("slide", "x", "y", "size", "split", "set", "cluster", "z", "sampled")


def export_patches(study: Study, sample: Sample | None, out: Path | str, *, progress: Progress = SILENT) -> Partition:
    """One row for every tissue patch of the study. With no `sample`, its three columns say nothing."""
    require_replaceable(Path(out), _HEADER)
    partition = partition_study(study, progress=progress)
    start_of = dict(zip((slide.name for slide in sample.slides), sample.starts, strict=False)) if sample else {}

    def rows() -> Iterator[tuple[object, ...]]:
        for slide in progress.each("Writing patches", partition.slides):
            grid, count = slide.patches.grid, len(slide.sets)
            drawn: list[tuple[int, float, bool]] = [(-1, 0, False)] * count
            if sample and slide.name in start_of:
                its = slice(start_of[slide.name], start_of[slide.name] + count)
                columns = (sample.cluster[its], sample.z[its], sample.sampled[its])
                drawn = list(zip(*(column.tolist() for column in columns), strict=True))
            corners, split = grid.corners(slide.patches.cells).tolist(), study.splits[slide.name]
            for (x, y), which, (cluster, z, sampled) in zip(corners, slide.sets.tolist(), drawn, strict=True):
                place = (cluster, round(z, 6)) if cluster >= 0 else (None, None)
                yield slide.name, x, y, grid.size, split, SET_NAMES[which], *place, int(sampled)

    write_csv(Path(out), _HEADER, rows())
    return partition


def export_images(study: Study, sample: Sample, out: Path | str, *, progress: Progress = SILENT) -> int:
    """Write each sampled patch as `out/SET/SLIDE_X_Y.png`, and return how many there are."""
    with progress.task("Writing images", int(sample.sampled.sum())) as task:
        for slide, taken in zip(sample.slides, np.split(sample.sampled, sample.starts[1:-1]), strict=False):
            with slide.case.open() as opened:
                reader = PatchReader(opened, study.settings.patches)
                for cell, which in zip(slide.patches.cells[taken, None], slide.sets[taken], strict=True):
                    x, y = reader.grid.corners(cell)[0]
                    path = Path(out) / SET_NAMES[which] / f"{slide.name}_{x}_{y}.png"
                    with replacing(path, durable=False) as scratch:
                        scratch.write_bytes(imagecodecs.png_encode(reader.read(cell)[0][0], level=1))
                    task.advance()
    return int(sample.sampled.sum())
