"""The segmenter and the detector on the `fields` cohort, through the commands: their maps against its pixel masks.

The study and the models are kept in --out, and are trained only if they are not current.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from histoview.metrics.overlap import dices, ious
from histoview.slides.fine_map import CERTAIN
from tests.benchmarks.harness import DATA, MAKE_SLIDES, histoview, print_header, print_row, python, rows_of


def mapped(path, shape):
    """Each channel of a map file by its name, at the field's own pixels, which are 1 µm."""
    with tifffile.TiffFile(path) as tiff:
        described = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        names = [channel["Name"] for channel in np.atleast_1d(described["Channel"])]
        values, step = tiff.asarray(squeeze=True), round(described["PhysicalSizeX"])
    values = values.reshape(len(names), *values.shape[-2:]).repeat(step, 1).repeat(step, 2)
    return dict(zip(names, values[:, : shape[0], : shape[1]], strict=True))


def confusion_of(fields, names, results, classes):
    """Over labelled pixels. A detector says tumour or, counted as the second class, not."""
    matrix = np.zeros((len(classes), len(classes)))
    for name in names:
        truth = np.array(Image.open(fields / "truth" / f"{name}.png"))
        maps = mapped(results / f"{name}.map.ome.tif", truth.shape)
        called = np.argmax([maps[each] for each in classes], axis=0) if len(maps) > 1 else maps["tumor"] < CERTAIN / 2
        np.add.at(matrix, (truth[truth > 0] - 1, called[truth > 0].astype(int)), 1)
    return matrix


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DATA / "segmentation")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--kinds", nargs="+", default=["segmenter", "detector"])
    options = parser.parse_args()
    fields, out, study = DATA / "fields", options.out, options.out / "study"
    if not fields.exists():
        python(MAKE_SLIDES.with_name("make_cohorts.py"), "fields", fields)
    if not study.exists():
        inputs = ("--labels", fields / "labels.csv", "--annotations", fields / "annotations", "--patch-size", 96)
        histoview("init", study, fields / "slides", *inputs, "--class", "stroma=benign")
    classes = (fields / "classes.txt").read_text().split()
    names = [row["slide"] for row in rows_of(fields / "labels.csv") if row["split"] == "test"]
    print_header("Model", "Training, s", "Tumour Dice", *(f"IoU, {name}" for name in classes), "Mean IoU")
    for kind in options.kinds:
        model = out / f"{kind}.hvm"
        seconds = histoview("train", kind, study, "--recipe", options.recipe, "--out", model).seconds
        results = out / f"{kind}-{options.recipe}"
        histoview("predict", model, *(fields / "slides" / f"{name}.tif" for name in names), "--out", results)
        matrix = confusion_of(fields, names, results, classes)
        figures = [f"{each:.3f}" for each in (dices(matrix)[0], *ious(matrix), ious(matrix).mean())]
        print_row(kind, f"{seconds:.0f}", *(figures if kind == "segmenter" else [*figures[:2], "", "", ""]))
        if kind == "segmenter":
            said = json.loads(histoview("evaluate", model, study, "--out", f"{results}-evaluation", "--json").output)
            figures = [f"{x:.3f}" for x in (said["dice"]["tumor"], *map(said["iou"].get, classes), said["mean_iou"])]
            print_row("by its own `evaluate`", "", *figures)


if __name__ == "__main__":
    main()
