"""Slide to heatmap, as whole processes, beside the plain loop with one ResNet-18 on the same patches."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import shapely

from histoview.metrics.measures import auc
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumour_region
from histoview.workflows.prediction.result_folder import read_result
from tests.benchmarks.harness import (
    DATA,
    MAKE_SLIDES,
    PLAIN,
    composed,
    histoview,
    lymph_detector,
    print_header,
    python,
    train_on,
)
from tests.benchmarks.inference import COLUMNS, row, warmed

# The tool that composes `large` makes one block in 50 tumour. This has it make one in 2.
HALF_TUMOR = """import sys, pathlib
tool = pathlib.Path(sys.argv.pop(1))
exec(compile(tool.read_text().replace("// 50 + 1", "// 2"), tool, "exec"), {"__name__": "__main__", "__file__": tool})
"""


def kept(slide, fast, exact):
    tumor = tumour_region(read_outlines(slide.with_suffix(".xml")).outlines)
    truth = shapely.contains_xy(tumor, *exact.grid.centres(exact.cells).T)
    ours, theirs = fast.maps["probability"], exact.maps["probability"]
    calls = np.mean((ours >= 0.5) == (theirs >= 0.5))
    return f"{calls:.2%} of patch calls as in float32; AUC {auc(truth, ours):.4f} against {auc(truth, theirs):.4f}"


def heatmap(title, model, size, slide, plain=None):
    """Gives the plain loop's run, which serves any slide of as many patches."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = warmed("predict", model, slide=slide, out=folder)
        histoview("predict", model, slide, "--out", folder / "exact", "--precision", "float32")
        fast, exact = (read_result(its, slide.stem) for its in (folder, folder / "exact"))
        with h5py.File(folder / "grid.h5", "w") as file:
            file["coords"] = fast.grid.corners(fast.cells)
            file["coords"].attrs.update(patch_size=size, patch_size_level0=fast.grid.size)
        plain = plain or python(PLAIN, "features", slide, folder / "grid.h5", folder / "plain.npy")
        row(f"`predict`, {title}, {len(fast.cells):,} patches of {size} px", plain, ours, kept(slide, fast, exact))
    return plain


def main():
    large, half, wide = composed("large", "large.tif"), DATA / "half-tumor.tif", DATA / "lymph-256.hvm"
    if not half.exists():
        python("-c", HALF_TUMOR, MAKE_SLIDES, "large", half)
    if not wide.exists():
        train_on("lymph", wide, "default", "--patch-size", 256)
    print_header(*COLUMNS)
    plain = heatmap("`large`", lymph_detector(), 96, large)
    heatmap("half tumour", lymph_detector(), 96, half, plain)
    heatmap("`large`", wide, 256, large)


if __name__ == "__main__":
    main()
