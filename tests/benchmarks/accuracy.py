"""A detector recipe on the composed `lymph` cohort, through the commands: its time and test accuracy.

The model is kept among the benchmarks' data, and trained only if it is not there.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from histoview.metrics.measures import auc, expected_calibration_error
from histoview.slides.slide import open_slide
from histoview.workflows.prediction.result_folder import read_result, read_summaries
from tests.benchmarks.harness import DATA, composed, histoview, print_header, print_row, rows_of, train_on_lymph
from tests.support.slides import write_slide


def restained(slide, folder):
    """A shift of another kind than training's jitter: a gamma for each channel, drawn for each slide."""
    gammas = np.exp(np.random.default_rng(list(slide.stem.encode())).uniform(-0.25, 0.25, 3))
    table = (243 * (np.arange(256)[:, None] / 243) ** gammas).clip(0, 255).astype(np.uint8)
    with open_slide(slide) as opened:
        return write_slide(folder / slide.name, cv2.LUT(opened.read(0, 0, 0, *opened.size), table[None]), opened.mpp)


def measure(lymph, folder):
    """Patch AUC, its calibration error, slide AUC, and the slides' calls."""
    results = [read_result(folder, name) for name in read_summaries(folder)]
    tumor = {(r["slide"], int(r["x"]), int(r["y"])) for r in rows_of(lymph / "truth.csv") if r["tumor"] == "1"}
    truth = [[(r.name, x, y) in tumor for x, y in r.grid.corners(r.cells).tolist()] for r in results]
    patches = np.concatenate(truth), np.concatenate([r.maps["probability"] for r in results])
    positive, flagged = np.array([(any(its), r.label == "tumor") for its, r in zip(truth, results, strict=True)]).T
    calls = f"{np.sum(flagged & positive)}/{positive.sum()}, {np.sum(flagged & ~positive)}/{np.sum(~positive)}"
    return auc(*patches), expected_calibration_error(*patches), auc(positive, [r.probability for r in results]), calls


def unfamiliar(folder):
    marks = [summary.unfamiliar for summary in read_summaries(folder).values()]
    return f"{sum(marks)}/{len(marks)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="default")
    options = parser.parse_args()
    lymph, model = composed("lymph", "lymph"), DATA / f"{options.recipe}.hvm"
    slides = sorted((lymph / "slides").glob("test_*"))
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), [] if model.exists() else train_on_lymph(model, options.recipe)
        runs.append(histoview("predict", model, *slides, "--out", folder / "test"))
        histoview("predict", model, *(restained(slide, folder) for slide in slides), "--out", folder / "restained")
        others = sorted((composed("subtypes", "subtypes") / "slides").iterdir())[::3]
        histoview("predict", model, *others, "--out", folder / "subtypes")
        patch, error, slide, calls = measure(lymph, folder / "test")
        figures = [f"{figure:.4f}" for figure in (patch, measure(lymph, folder / "restained")[0], error, slide)]
        columns = ("Patch AUC", "Restained", "Calibration error", "Slide AUC", "Flagged: tumour, benign")
        print_header("Recipe", "Seconds", *columns, "Unfamiliar: test, subtypes")
        marks = f"{unfamiliar(folder / 'test')}, {unfamiliar(folder / 'subtypes')}"
        print_row(options.recipe, " + ".join(f"{run.seconds:.0f}" for run in runs), *figures, calls, marks)


if __name__ == "__main__":
    main()
