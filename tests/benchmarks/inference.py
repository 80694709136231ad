"""Slide to features and slide to heatmap, as whole processes, beside the plain loop on the same patches."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np

from histoview.detector.model import DetectorCard
from histoview.encoders.model_file import ModelFile
from histoview.evaluation.metrics import auc
from histoview.study.prediction.results import read_result
from tests.benchmarks.harness import composed, histoview, print_header, print_row, python

PLAIN = Path(__file__).with_name("plain.py")
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def row(work, baseline, ours, kept):
    ratio = f"{baseline.seconds / ours.seconds:.1f}x" if baseline else ""
    theirs = f"{baseline.seconds:.1f} s" if baseline else ""
    print_row(work, theirs, f"{ours.seconds:.1f} s", ratio, f"{ours.peak_gib:.2f} GiB", kept)


def features(slide, scratch, tiny, options, env):
    runs = {}
    for precision in ("auto", "int8"):
        histoview("embed", tiny, "--out", scratch / "warm", "--precision", precision, env=env)
        runs[precision] = histoview("embed", slide, "--out", scratch / precision, "--precision", precision, env=env)
    plain = python(PLAIN, "features", slide, scratch / "auto" / f"{slide.stem}.h5", scratch / "plain.npy", env=env)
    exact = np.load(scratch / "plain.npy")
    for precision, run in runs.items():
        with h5py.File(scratch / precision / f"{slide.stem}.h5") as file:
            ours = file["features"][:]
        cosine = np.median((ours * exact).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(exact, axis=1))
        row(f"`embed --precision {precision}`, {len(ours):,} patches", plain, run, f"median cosine {cosine:.4f}")
    if options.lazyslide:
        peer = python(PLAIN, "lazyslide", slide, executable=options.lazyslide, env=env)
        for precision, run in runs.items():
            row(
                f"`embed --precision {precision}` beside LazySlide",
                peer,
                run,
                f"it kept {peer.output.split()[-1]} patches",
            )


def heatmap(slide, scratch, tiny, options, env):
    card = ModelFile(options.model).card(DetectorCard)
    grid = ("--patch-size", card.patches.size, "--mpp", card.patches.mpp)
    histoview("predict", options.model, tiny, "--out", scratch / "warm", env=env)
    ours = histoview("predict", options.model, slide, "--out", scratch / "heatmap", env=env)
    result = read_result(scratch / "heatmap", slide.stem)
    with h5py.File(scratch / "grid.h5", "w") as file:
        file["coords"] = result.grid.corners(result.cells)
        file["coords"].attrs.update(patch_size=grid[1], patch_size_level0=result.grid.size)
    plain = python(PLAIN, "features", slide, scratch / "grid.h5", scratch / "plain.npy", env=env)
    row(
        f"`predict`, {len(result.cells):,} patches of {grid[1]} px", plain, ours, shortcuts(options.model, scratch, env)
    )


def shortcuts(model, scratch, env):
    """How the default compares with float32 on the test slides of the lymph cohort."""
    lymph = composed("lymph", "lymph")
    slides = sorted((lymph / "slides").glob("test_*"))
    truth = {tuple(line.split(",")[:3]) for line in (lymph / "truth.csv").read_text().split() if line.endswith(",1")}
    maps = {}
    for precision in ("auto", "float32"):
        histoview("predict", model, *slides, "--out", scratch / f"lymph-{precision}", "--precision", precision, env=env)
        results = [read_result(scratch / f"lymph-{precision}", slide.stem) for slide in slides]
        maps[precision] = np.concatenate([result.maps["probability"] for result in results])
    tumour = [(r.name, str(x), str(y)) in truth for r in results for x, y in r.grid.corners(r.cells)]
    same = [np.mean((maps["auto"] >= at) == (maps["float32"] >= at)) for at in (results[0].threshold, 0.5)]
    change = auc(tumour, maps["auto"]) - auc(tumour, maps["float32"])
    return f"{same[0]:.2%} of calls as in float32 ({same[1]:.2%} at 0.5), AUC {change:+.4f}"


def tenfold(scratch, options, env):
    slide = composed("large", "tenfold.tif", "--patches", 40_000)
    run = histoview("embed", slide, "--out", scratch / "tenfold", "--json", env=env)
    row(f"`embed`, {json.loads(run.output)['slides'][0]['patches']:,} patches", None, run, "")
    shutil.rmtree(scratch / "tenfold")
    if options.model:
        run = histoview("predict", options.model, slide, "--out", scratch / "tenfold", env=env)
        row("`predict`, ten times the tissue", None, run, "")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slide", type=Path, help="in place of the composed `large` slide")
    parser.add_argument("--model", type=Path, help="a detector trained on the lymph cohort, to time `predict`")
    parser.add_argument("--lazyslide", metavar="PYTHON", help="an interpreter that has LazySlide")
    parser.add_argument("--avx2", action="store_true", help="keep both sides to AVX2")
    parser.add_argument("--only", choices=["features", "heatmap", "tenfold"])
    options = parser.parse_args(arguments)
    slide, env = options.slide or composed("large", "large.tif"), AVX2 if options.avx2 else None
    tiny = composed("large", "tiny.tif", "--patches", 8)  # converts the networks, which happens once on a machine
    print_header("Work", "Baseline", "histoview", "Ratio", "Peak memory", "While keeping")
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "features"):
            features(slide, Path(folder), tiny, options, env)
        if options.model and options.only in (None, "heatmap"):
            heatmap(slide, Path(folder), tiny, options, env)
        if options.only in (None, "tenfold"):
            tenfold(Path(folder), options, env)


if __name__ == "__main__":
    main()
