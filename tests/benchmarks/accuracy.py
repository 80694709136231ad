"""A detector recipe through the commands: its time, and what its users are told of the test slides.

python -m tests.benchmarks.accuracy [--recipe default] [--against CHECKOUT] [breast] [lymph]

Each model is kept among the benchmarks' data, and trained only if it is not there. With --against, the training is
also timed in another checkout of histoview.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from histoview.detector.model import DetectorCard
from histoview.metrics.measures import auc
from histoview.metrics.operating_point import share_text
from histoview.models.model_file import ModelFile
from histoview.slides.slide import open_slide
from histoview.workflows.prediction.result_folder import read_result, read_summaries
from tests.benchmarks.harness import COHORTS, DATA, composed, histoview, print_header, print_row, rows_of, train_on
from tests.support.slides import write_slide

COLUMNS = ("Patch AUC", "Slide AUC", "Tumour slides flagged", "Benign slides not flagged")
COLUMNS += ("Findings a benign slide; most", "Lesions of 4 patches or more found", "Unfamiliar")


def restained(slide, folder):
    """A shift of another kind than training's jitter: a gamma for each channel, drawn for each slide."""
    gammas = np.exp(np.random.default_rng(list(slide.stem.encode())).uniform(-0.25, 0.25, 3))
    table = (243 * (np.arange(256)[:, None] / 243) ** gammas).clip(0, 255).astype(np.uint8)
    with open_slide(slide) as opened:
        return write_slide(folder / slide.name, cv2.LUT(opened.read(0, 0, 0, *opened.size), table[None]), opened.mpp)


def slides_to_test(cohort):
    return [
        cohort / "slides" / f"{row['slide']}.tif" for row in rows_of(cohort / "labels.csv") if row["split"] == "test"
    ]


def scored(model, slides):
    with tempfile.TemporaryDirectory() as folder:
        histoview("predict", model, *slides, "--out", folder)
        return [read_result(folder, name) for name in read_summaries(Path(folder))]


def lesions_found(result, truth):
    """For each group of four or more touching tumour patches, whether a finding lies on it."""
    groups = cv2.connectedComponents((result.grid.raster(result.cells, truth) == 1).astype(np.uint8))[1].ravel()
    hit = {group for finding in result.findings for group in groups[finding.cells]}
    return [group in hit for group, size in enumerate(np.bincount(groups)) if group and size >= 4]


def measures(cohort, results):
    tumor = {(r["slide"], int(r["x"]), int(r["y"])) for r in rows_of(cohort / "truth.csv") if r["tumor"] == "1"}
    truth = [[(r.name, x, y) in tumor for x, y in r.grid.corners(r.cells).tolist()] for r in results]
    positive, flagged = np.array([(any(its), r.is_flagged) for its, r in zip(truth, results, strict=True)]).T
    false = np.array([len(r.findings) for r in results])[~positive]
    found = [each for r, its in zip(results, truth, strict=True) for each in lesions_found(r, its)]
    return (
        f"{auc(np.concatenate(truth), np.concatenate([r.maps['probability'] for r in results])):.3f}",
        f"{auc(positive, [r.probability for r in results]):.3f}",
        share_text(np.sum(flagged & positive), positive.sum()),
        share_text(np.sum(~flagged & ~positive), np.sum(~positive)),
        f"{false.mean():.2f}; {false.max()}",
        f"{sum(found)} of {len(found)}",
        sum(r.unfamiliar for r in results),
    )


def report(name, recipe, against):
    cohort, model, remarks = composed(name, name), DATA / f"{name}-{recipe}.hvm", []
    if not model.exists():
        remarks.append(f"`train detector` took {train_on(name, model, recipe)[1].seconds:.0f} s.")
    remarks.append(f"Training stated {ModelFile(model).card(DetectorCard).decision.rule.validation}.")
    print_header(f"`{recipe}`", *COLUMNS)
    print_row(f"`{name}`", *measures(cohort, scored(model, slides_to_test(cohort))))
    with tempfile.TemporaryDirectory() as folder:
        if name == "lymph":
            whole, others = composed("whole", "whole"), slides_to_test(composed("subtypes", "subtypes"))
            print_row(
                "restained",
                *measures(cohort, scored(model, [restained(s, Path(folder)) for s in slides_to_test(cohort)])),
            )
            print_row("`whole`", *measures(whole, scored(model, slides_to_test(whole))))
            remarks.append(
                f"Unfamiliar: {sum(r.unfamiliar for r in scored(model, others))} of {len(others)} of `subtypes`."
            )
        if against:
            theirs = train_on(
                name,
                Path(folder, "model.hvm"),
                recipe,
                env={"PYTHONPATH": against, "HISTOVIEW_HOME": str(DATA / "home-against")},
            )[1]
            remarks.append(f"In {against} it took {theirs.seconds:.0f} s.")
    print("", *remarks, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*", default=sorted(COHORTS))
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--against", metavar="CHECKOUT")
    options = parser.parse_args()
    for name in options.cohorts:
        report(name, options.recipe, options.against)


if __name__ == "__main__":
    main()
