"""The window on made-up slides with fine maps: `python -m tests.benchmarks.fine_map_view`."""

import os
import resource
import sys
import tempfile
import time
import zlib
from itertools import product, repeat
from pathlib import Path

import numpy as np
import tifffile

from histoview.slides.fine_map import MapWriter
from histoview.slides.grid import Grid
from histoview.workflows.prediction.result_folder import FINE_MAP
from tests.benchmarks.harness import print_header, print_row, python
from tests.support.results import write_findings
from tests.support.screen import screen

STEP, TILE = 16.0, 512


def make(folder, side):
    """Plain pink, under a map of round blobs."""
    tile = zlib.compress(np.full((TILE, TILE, 3), (225, 160, 200), np.uint8).tobytes())
    with tifffile.TiffWriter(folder / "a.tif", bigtiff=True) as tiff:
        for level in (each for each in range(6) if side >> 2 * each >= TILE):
            width = side >> 2 * level
            tiff.write(
                repeat(tile, (-(-width // TILE)) ** 2),
                shape=(width, width, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="zlib",
                resolution=(2e4 / 4**level,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(level > 0),
                metadata=None,
            )
    wave, out = np.sin(np.arange(TILE) * 8 * np.pi / TILE), folder / "out"
    out.mkdir()
    with MapWriter(["tumor"], (side, side), (STEP, STEP)) as writer:
        for row, column in product(range(0, int(side / STEP), TILE), repeat=2):
            writer.paint(row, column, np.outer(wave, wave).clip(0)[None])
        writer.save(out / f"a{FINE_MAP}", (0.5, 0.5))
    grid = Grid.covering((0, 0, side, side), (512.0, 512.0))
    write_findings(out, folder / "a.tif", {100: 0.9}, grid, map_step=(STEP, STEP))


def look(folder, side):
    """Prints the peak memory, and the main thread's time for a step of a pan with the map and without."""
    from qtpy.QtWidgets import QApplication

    from histoview.gui.app import start

    application, window = QApplication([]), start()
    session, runner = window.workspace.session, window.workspace.runner
    window.resize(1366, 768)

    def settle():
        while application.processEvents() or not (runner.idle and window.canvas.renderer.sharp):
            time.sleep(0.005)

    def pan():
        times = []
        for zoom in (2 * session.view.port.size[0] / side, 0.2, 2):
            session.view.move((side / 3, side / 3), zoom)
            for _ in range(25):
                began = time.thread_time()
                session.view.pan(12, 6)
                application.processEvents()
                times.append(time.thread_time() - began)
                time.sleep(0.016)
            settle()
        return f"{1000 * np.mean(times):.1f} ms"

    session.open([folder / "out"])
    settle()
    assert session.overlays.current.fine
    with_map = pan()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    session.overlays.choose(None)
    print_row(f"{side:,} px", f"{peak:.0f} MiB", with_map, pan())
    window.close()


if __name__ == "__main__":
    if sys.argv[1:]:
        {"make": make, "look": look}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    else:
        print_header("Slide", "Peak memory", "A step of a pan", "With no overlay")
        for side in (20_000, 200_000):
            with tempfile.TemporaryDirectory() as scratch, screen():
                os.environ["HISTOVIEW_HOME"] = f"{scratch}/home"
                for part in ("make", "look"):
                    print(python("-m", __spec__.name, part, scratch, side).output, end="")
