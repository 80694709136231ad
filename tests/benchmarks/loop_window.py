"""The timings of `tests.benchmarks.loop`, from the click in the real window to the new picture on screen.

The study is one synthetic slide of 20,000 patches, fifty times over, with random features of 512 values.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from histoview.encoders import catalog
from histoview.encoders.card import EncoderCard
from histoview.encoders.encoder import Encoder
from histoview.slides.grid import PatchSpec
from histoview.study.cache import write_arrays
from histoview.study.settings import Settings, SlideRecord
from histoview.study.study import Study
from histoview.workflows.interface.results import SlideResult
from histoview.workflows.patching import features
from histoview.workflows.patching.patches import patches_of
from histoview.workflows.prediction.result_folder import keep_result
from tests.benchmarks.harness import print_header, print_row
from tests.support.screen import screen
from tests.support.slides import write_slide

SPEC, SIDE, SLIDES, WIDTH, CLICKS = PatchSpec(32, 1.0), 142, 50, 512, 9


def make_study(folder):
    """The study, with its features in the cache, and a folder of results that has a map of its first slide."""
    rng = np.random.default_rng(0)
    pixels = np.full(((SIDE + 8) * SPEC.size,) * 2 + (3,), 243, np.uint8)
    inner = slice(4 * SPEC.size, -4 * SPEC.size)
    pixels[inner, inner] = np.uint8([(225, 150, 195), (95, 55, 140)])[rng.integers(2, size=(SIDE * SPEC.size,) * 2)]
    write_slide(folder / "slide.tif", pixels, SPEC.mpp)
    records = [SlideRecord(name=f"s{n:02d}", path=folder / "slide.tif", split="train") for n in range(SLIDES)]
    study = Study(folder / "study", Settings(patches=SPEC, slides=records))
    study.save()
    card = EncoderCard(name="random", architecture="resnet18", dimensions=WIDTH, mean=(0,) * 3, std=(1,) * 3)
    encoder = Encoder(card, {"none": np.zeros(1, np.float32)})
    catalog.keep(encoder, catalog.kept_path("resnet18.tv_in1k", True))
    patches = patches_of(study.cases[0], SPEC, 0.5)
    np.save(folder / "features.npy", rng.random((len(patches.cells), WIDTH)).astype(np.float16))
    for case in study.cases:
        path = features._path(case, SPEC, patches.cells, encoder, "auto")
        write_arrays(path.with_suffix(".npz"), {"cells": patches.cells, "readable": np.ones(len(patches.cells), bool)})
        path.hardlink_to(folder / "features.npy")
    maps = {"probability": rng.random(len(patches.cells), np.float32)}
    fields = {"name": "s00", "path": folder / "slide.tif", "status": "ok", "probability": 0.9}
    keep_result(folder / "results", SlideResult(**fields, grid=patches.grid, cells=patches.cells, maps=maps))
    return study, patches


def timed(work):
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def plain_query(path):
    for _ in range(SLIDES):
        values = np.load(path).astype(np.float32)
        np.argsort(values @ values[0] / np.linalg.norm(values, axis=1))


def plain_repaint(path):
    from sklearn.linear_model import LogisticRegression

    values = np.load(path).astype(np.float32)
    return timed(lambda: LogisticRegression().fit(values[:CLICKS], np.arange(CLICKS) % 2).predict_proba(values))


def in_the_window(folder, study, patches):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QApplication

    from histoview.gui.app import start
    from histoview.gui.panels.registry import PanelTabs
    from histoview.gui.panels.teach.searching import SIMILARITY
    from histoview.gui.panels.teach.teaching import PREVIEW

    window = start()
    session, canvas = window.workspace.session, window.canvas.widget
    points = iter(patches.grid.centres(np.random.default_rng(0).permutation(patches.cells)))

    def until(condition):
        while not condition():
            QApplication.processEvents()
            time.sleep(0.001)

    def click():
        place = QPoint(*np.rint(session.view.port.to_screen(next(points))).astype(int).tolist())
        QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=place)

    def repaints(button, overlay):
        def once():
            before = session.overlays.get(overlay)
            click()
            until(lambda: session.overlays.get(overlay) is not before)
            QApplication.processEvents()
            canvas.repaint()

        button.click()
        times = [timed(once) for _ in range(CLICKS)]
        return f"{statistics.median(times):.0f}", f"{max(times):.0f}"

    session.open([study.folder], folder / "results")
    until(lambda: session.slide)
    session.show("s00")
    until(lambda: session.result and window.workspace.runner.idle)
    window.workspace.panel_wanted.emit("Teach")
    panel = window.findChild(PanelTabs).panel("Teach")
    loading = timed(lambda: until(lambda: panel.teaching.preview))
    total, one = f"{len(panel.indexing.index.vectors):,}", f"{len(patches.cells):,}"
    query = repaints(panel.similar.pick, SIMILARITY)
    panel.tabs.setCurrentIndex(1)
    mapped = repaints(panel.correct.benign, PREVIEW)
    session.show("s01")
    until(lambda: session.slide and window.workspace.runner.idle)
    unmapped = repaints(panel.correct.tumor, PREVIEW)
    panel.teaching.suggest()
    queue = timed(lambda: until(lambda: panel.teaching.places))
    window.close()

    path = folder / "features.npy"
    plain = f"{plain_repaint(path):.0f}"
    print_header(
        "In the window", "Median, ms", "Slowest, ms", "Target, ms", "Plain numpy or scikit-learn, no window, ms"
    )
    print_row(f"A query over {total} patches", *query, 300, f"{timed(lambda: plain_query(path)):.0f}")
    print_row(f"A correction repaints a detector's map of {one}", *mapped, 1000, plain)
    print_row(f"A correction repaints {one} with no model", *unmapped, 1000, plain)
    print_row(f"The queue, from {total}", f"{queue:.0f}", "", "", "")
    print_row("Reading the index, once", f"{loading:.0f}", "", "", "")


def measure():
    with tempfile.TemporaryDirectory() as scratch, screen():
        folder = Path(scratch)
        os.environ["HISTOVIEW_HOME"] = str(folder / "home")
        from qtpy.QtWidgets import QApplication

        in_the_window(folder, *make_study(folder))
        QApplication.instance().shutdown()  # before its screen goes
