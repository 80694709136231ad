"""Training one expert on 256 px patches, in images a second, beside the plain loop."""

import tempfile
import time
from pathlib import Path

import numpy as np

from histoview.detector.experts import Material
from histoview.detector.partition import A, B
from histoview.detector.recipe import RECIPES
from histoview.encoders.catalog import load_encoder
from histoview.encoders.compute import DEFAULT
from histoview.jobs.progress import SILENT
from histoview.slides.grid import PatchSpec
from histoview.study.case import loose_cases
from histoview.study.patching.embed import embed
from histoview.study.patching.patches import patches_of
from histoview.study.patching.pixels import extract
from histoview.study.study import changed
from tests.benchmarks.harness import composed, print_header, print_row, python
from tests.benchmarks.inference import PLAIN

PATCHES, EPOCHS = 512, 2


def images_a_second(slide, scratch):
    """The default recipe's schedule, counting the time to read the patches and to save each epoch."""
    from histoview.detector.teaching import lesson_for
    from histoview.encoders.training import train

    (case,), start = loose_cases([slide]), load_encoder("resnet18")
    cells, none = patches_of(case, PatchSpec(), 0.5).cells[:PATCHES], np.empty(0, int)
    recipe = RECIPES["default"]
    recipe = changed(recipe, schedule=changed(recipe.schedule, epochs=EPOCHS))
    started = time.perf_counter()
    pixels, _ = extract(scratch / "patches.npy", [(case, cells)], PatchSpec(), SILENT)
    material = Material(pixels, np.resize([A, B], len(cells)), [np.arange(len(cells))], none, none)
    lesson, device = lesson_for("A v B", material, recipe), DEFAULT.resolved_device()
    train(start, lesson, recipe.schedule, seed=0, device=device, checkpoint=scratch / "checkpoint")
    return EPOCHS * len(cells) / (time.perf_counter() - started)


def main():
    slide = composed("large", "small.tif", "--patches", PATCHES)
    with tempfile.TemporaryDirectory() as folder:
        patches = embed([slide], folder).results[slide.stem].path
        plain = float(python(PLAIN, "train", slide, patches).output)
        ours = images_a_second(slide, Path(folder))
    print_header("Work", "Baseline", "histoview", "Ratio")
    print_row("Training one expert", f"{plain:.1f} images/s", f"{ours:.1f} images/s", f"{ours / plain:.1f}x")


if __name__ == "__main__":
    main()
