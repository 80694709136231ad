"""Cover beside clipping each cell with shapely, and how reading grows with vertices and rows.

python -m tests.benchmarks.outlines
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import shapely

from histoview.importers.labels import match_rows, read_labels
from histoview.metrics.bootstrap import score_intervals
from histoview.outlines.cover import cover
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumour_region
from tests.support.outline_files import asap

STEP, SIDE = 1024, 142


def seconds(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    return time.process_time() - started, result


def lesion(vertices):
    """A ragged ring that crosses itself every thousand vertices, as drawn outlines do."""
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    radii = 40_000 + 9_000 * np.sin(7 * angles) + 900 * np.sin(150 * angles)
    ring = 72_000 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    ring[1::1000], ring[2::1000] = ring[2::1000].copy(), ring[1::1000].copy()
    return ring.round(3)


def clipped(region):
    """The usual way: prepare the region, and clip the cells on its edge."""
    x, y = np.meshgrid(np.arange(SIDE) * STEP, np.arange(SIDE) * STEP)
    cells = shapely.box(x, y, x + STEP, y + STEP)
    shapely.prepare(region)
    shares = shapely.contains(region, cells).astype(float)
    edge = shapely.intersects(region, cells) & (shares == 0)
    shares[edge] = shapely.area(shapely.intersection(cells[edge], region)) / STEP**2
    return shares


def main(folder):
    for vertices in (50_000, 500_000):
        (folder / "a.xml").write_text(asap(("_0", lesion(vertices).tolist())))
        reading, region = seconds(lambda: tumour_region(read_outlines(folder / "a.xml").outlines))
        ours, shares = seconds(cover, region, (0, 0), (STEP, STEP), (SIDE, SIDE))
        print(f"{vertices:,} vertices: read {reading:.2f} s, cover {ours * 1000:.0f} ms")
        if vertices == 50_000:
            usual, expected = seconds(clipped, region)
            print(f"  clipping: {usual * 1000:.0f} ms, differing by {np.abs(shares - expected).max():.0e}")
    for rows in (10_000, 100_000):
        names = [f"slide_{n}" for n in range(rows)]
        (folder / "a.csv").write_text("slide,label,patient\n" + "".join(f"{n},tumor,{n[:-1]}\n" for n in names))
        reading, table = seconds(read_labels, folder / "a.csv")
        print(f"{rows:,} rows: read {reading:.2f} s, match {seconds(match_rows, table, names)[0]:.2f} s")
    for patches in (400_000, 4_000_000):
        truth, score, patients = np.random.default_rng(0).random((3, patches))
        taken, _ = seconds(score_intervals, truth < score / 50, score, (patients * 130).astype(int), 0.5)
        print(f"{patches:,} patches: all intervals {taken:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
