"""The viewer beside napari-wsi and plain napari, each in a process of its own.

    pip install napari-wsi
    python -m tests.benchmarks.viewer large.tif aperio.svs --outlines ../shared/data/camelyon16/outlines.zip

The slides are `make_slides.py large` in its two styles. Without a screen, Xvfb is started.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.screen import screen

VIEWERS = {"wsi": "napari-wsi", "reader": "histoview in plain napari", "app": "histoview"}
MEASURES = {
    "first_open": "First open, ms",
    "open": "Open, ms",
    "jump": "Jump, ms",
    "zoom": "Zoom step, ms",
    "zoom_95": "Zoom step, 95th percentile, ms",
    "memory": "Peak memory, MiB",
}


def measure(trial, *arguments):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HISTOVIEW_HOME": home, "NAPARI_CONFIG": "", "STARTED": str(time.time())}
        command = [sys.executable, "-m", "tests.benchmarks.viewer_trials", trial, *map(str, arguments)]
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def compare(slide, clock):
    found = {viewer: measure("navigate", viewer, slide, clock) for viewer in VIEWERS}
    rows = [
        [title, f"{found['wsi'][key]:,.0f}"]
        + [f"{found[viewer][key]:,.0f} ({found[viewer][key] / found['wsi'][key]:.2f}x)" for viewer in ("reader", "app")]
        for key, title in MEASURES.items()
    ]
    rows.append(["Idle redraw, taken off jumps and zooms, ms", *(f"{each['idle']:.0f}" for each in found.values())])
    rows.append(["Longest block besides drawing, ms", "", "", f"{found['app']['block']:.0f}"])
    rows.append(["Slide reads on the main thread", "", "", str(found["app"]["main_thread_reads"])])
    table([slide.name, *VIEWERS.values()], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("slides", nargs="+", type=Path)
    parser.add_argument("--outlines", type=Path, help="the CAMELYON16 zip; the one with most vertices is timed")
    parser.add_argument("--clock", choices=("wall", "cpu"), default="wall", help="cpu suits a busy machine")
    options = parser.parse_args()
    with screen():
        for slide in options.slides:
            compare(slide, options.clock)
        rows = []
        for viewer, title in (("napari", "plain napari"), ("app", "histoview")):
            seconds = statistics.median(measure("start", viewer, options.clock) for _ in range(3))
            rows.append([f"Window up, {title}", f"{seconds:.2f} s"])
        if options.outlines:
            found = measure("outlines", options.slides[0], options.outlines, options.clock)
            rows.append([f"Showing {found['name']}, {found['vertices']:,} vertices", f"{found['show']:.0f} ms"])
            rows.append(["Moving one of its vertices", f"{found['edit']:.0f} ms"])
        for changes, (memory, files) in measure("changes", *options.slides).items():
            rows.append([f"After {changes} changes of slide", f"{memory:.0f} MiB, {files} open files"])
        table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
