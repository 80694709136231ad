import csv
import zipfile
from collections import defaultdict

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from histoview.outlines.cover import cover
from histoview.outlines.geometry import filled
from histoview.outlines.outline import longest_diameter
from histoview.outlines.reading import read_outlines
from histoview.outlines.regions import tumor_boxes, tumour_region

rings = st.lists(st.tuples(st.integers(-20, 70), st.integers(-20, 70)), min_size=3, max_size=12).map(
    lambda points: np.array(points, float)
)


@given(rings, st.sampled_from([(10, 10), (7.3, 11.9)]), st.sampled_from([(0, 0), (-5, 13)]))
def test_cover_is_the_clipped_area(ring, step, origin):
    region = filled(ring).difference(shapely.box(20, 20, 33, 27))
    x, y = np.meshgrid(origin[0] + step[0] * np.arange(6), origin[1] + step[1] * np.arange(4))
    expected = shapely.area(shapely.intersection(shapely.box(x, y, x + step[0], y + step[1]), region))
    np.testing.assert_allclose(cover(region, origin, step, (4, 6)), expected / np.prod(step), atol=1e-9)


def test_touching_is_not_overlap():
    shares = cover(shapely.Polygon([(10, 10), (30, 10), (10, 30)]), (0, 0), (10, 10), (4, 4))
    assert shares.tolist() == [[0, 0, 0, 0], [0, 1, 0.5, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("region", [shapely.Polygon(), shapely.Point(5, 5), shapely.box(50, 50, 1e9, 1e9)])
def test_no_area_on_the_grid_covers_nothing(region):
    assert cover(region, (0, 0), (10, 10), (2, 3)).tolist() == [[0] * 3] * 2


@given(rings)
def test_a_ring_keeps_all_that_it_winds_around(ring):
    points = np.random.default_rng(0).uniform(-20, 70, (300, 2))
    towards = (ring @ [1, 1j])[:, None] - points @ [1, 1j]
    turns = np.angle(np.roll(towards, -1, axis=0) / towards).sum(axis=0) / (2 * np.pi)
    area = filled(ring)
    assert area.is_valid
    assert (shapely.contains_xy(area, *points.T) == (np.rint(turns) != 0)).all()


@given(rings, st.sampled_from([(1, 1), (0.25, 0.6)]))
def test_longest_diameter_is_the_farthest_pair(ring, mpp):
    expected = np.linalg.norm((ring[:, None] - ring) * mpp, axis=2).max()
    assert longest_diameter(shapely.MultiPoint(ring), mpp) == pytest.approx(expected)


def test_known_answers_for_camelyon16(shared, tmp_path):
    zipfile.ZipFile(shared / "camelyon16/outlines.zip").extractall(tmp_path)
    points = defaultdict(list)
    for kind in ("tumor", "normal"):
        for slide, x, y in csv.reader((shared / f"camelyon16/{kind}_valid.txt").read_text().splitlines()):
            points[slide, kind].append((int(x), int(y)))
    grid = (0, 0), (1024, 1024), (220, 220)
    cells, inside = np.zeros(5, int), dict.fromkeys(("tumor", "normal"), 0)
    for path in tmp_path.glob("*.json"):
        outlines = read_outlines(path).outlines
        region = tumour_region(outlines)
        shares, boxes = cover(region, *grid), cover(tumor_boxes(outlines), *grid)
        cells += np.sum([shares > 0, shares >= 0.1, shares >= 0.25, shares >= 0.5, boxes > 0], axis=(1, 2))
        for kind in inside:
            inside[kind] += shapely.contains_xy(region, *np.reshape(points[path.stem, kind], (-1, 2)).T).sum()
    assert cells.tolist() == [24_997, 21_677, 19_598, 17_133, 37_994]
    assert inside == {"tumor": 19_952, "normal": 0}
