"""Training one expert beside the plain loop: on the same patches, for the same number of epochs."""

import json
import tempfile
import time
from itertools import groupby
from pathlib import Path

import numpy as np

from histoview.detector.experts import Expert, TrainingPatches
from histoview.detector.partition import A, B
from histoview.detector.recipe import RECIPES
from histoview.encoders.compute import DEFAULT
from histoview.encoders.runtime import encode, load_runtime
from histoview.jobs.progress import SILENT
from histoview.metrics.measures import auc
from histoview.models.encoder_choice import load_encoder
from histoview.slides.grid import PatchSpec
from histoview.study.case import loose_cases
from histoview.study.study import changed
from histoview.workflows.patching.patches import patches_of
from histoview.workflows.patching.pixels import extract
from tests.benchmarks.harness import PLAIN, composed, print_header, print_row, python, rows_of


def large_task():
    """For speed alone: its labels mean nothing."""
    slide = composed("large", "small.tif", "--patches", 512)
    found = patches_of(loose_cases([slide])[0], PatchSpec(), 0.5)
    rows = [(str(slide), x, y, n % 2) for n, (x, y) in enumerate(found.grid.corners(found.cells).tolist())]
    return {"sizes": (found.grid.size, 256), "epochs": 1, "train": rows[:512], "test": []}


def lymph_task():
    lymph, rng = composed("lymph", "lymph"), np.random.default_rng(0)
    truth = rows_of(lymph / "truth.csv")

    def drawn(split, count):
        pools = [[r for r in truth if r["slide"].startswith(split) and r["tumor"] == label] for label in "01"]
        chosen = [r for pool in pools for r in rng.choice(pool, count, replace=False)]
        return sorted((f"{lymph}/slides/{r['slide']}.tif", int(r["x"]), int(r["y"]), int(r["tumor"])) for r in chosen)

    return {"sizes": (96, 96), "epochs": 3, "train": drawn("train", 900), "test": drawn("test", 700)}


def pixels_of(rows, spec, path):
    cells = []
    for slide, its in groupby(rows, lambda row: row[0]):
        (case,) = loose_cases([Path(slide)])
        grid = patches_of(case, spec, 0.5).grid
        cells.append((case, np.array([grid.cell_at(x + 1, y + 1) for _, x, y, _ in its])))
    return extract(path, cells, spec, SILENT)[0]


def ours(task, scratch):
    """One expert as a network of its own, counting the time to read the patches and to save each epoch."""
    from histoview.detector.training_tasks import expert_task
    from histoview.encoders.network import shortened
    from histoview.encoders.training import train

    recipe, spec, none = RECIPES["default"], PatchSpec(task["sizes"][1]), np.empty(0, int)
    recipe = changed(
        recipe, schedule=changed(recipe.schedule, epochs=task["epochs"], batch=64), least_shown=0, hard_negatives=0
    )
    start = shortened(load_encoder(recipe.encoder).enlarging(spec.size, recipe.smallest_input), recipe.without)
    started = time.perf_counter()
    pixels = pixels_of(task["train"], spec, scratch / "train.npy")
    sets = np.array([A if row[3] else B for row in task["train"]])
    taught = expert_task("A v B", TrainingPatches(pixels, sets, [np.arange(len(sets))], none, none, sets < 0), recipe)
    result = train(start, taught, recipe.schedule, seed=0, device=DEFAULT.resolved_device(), checkpoint=scratch / "c")
    speed = task["epochs"] * len(sets) / (time.perf_counter() - started)
    if not task["test"]:
        return speed, []
    features = encode(load_runtime(result.encoder, spec.size), pixels_of(task["test"], spec, scratch / "test.npy"))
    return speed, Expert("A v B", result.encoder, result.head).probability(features)


def main():
    print_header("Work", "Baseline", "histoview", "Ratio", "While keeping")
    for task in (large_task(), lymph_task()):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "lesson.json").write_text(json.dumps(task))
            runs = json.loads(python(PLAIN, "train", Path(folder, "lesson.json")).output), ours(task, Path(folder))
        truth = np.array([row[3] == 1 for row in task["test"]])
        aucs = [f"{auc(truth, np.array(scores)):.3f}" for _, scores in runs[::-1] if len(scores)]
        speeds = (f"{speed:.1f} images/s" for speed, _ in runs)
        kept = "test AUC {}, against {}".format(*aucs) if aucs else ""
        print_row(f"Training one expert, {task['sizes'][1]} px", *speeds, f"{runs[1][0] / runs[0][0]:.1f}x", kept)


if __name__ == "__main__":
    main()
